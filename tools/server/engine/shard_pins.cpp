#include "tools/server/engine/shard_pins.hpp"

#include <algorithm>

namespace waybill {
namespace {

/// A closed shard costs only what a standby does, so this allows for the largest cleanups and deliveries.
constexpr Millis closed_shard_timeout_ms = 3'600'000;

}  // namespace

ShardPin ShardPins::pin_for_request(ShardId shard) const {
  const std::lock_guard lock(mutex_);
  const bool is_open = shard < slots_.size() && !are_all_closed_ && !deadlines_.contains(shard);
  return is_open ? slots_[shard].request_pin : nullptr;
}

ShardSet ShardPins::close_shards(ShardSet shards) {
  const std::lock_guard lock(mutex_);
  std::erase_if(deadlines_, [&](const auto& entry) { return !shards[entry.first]; });
  ShardSet pinned_shards;
  for (const ShardId shard : list_shards(shards)) {
    const Millis now = clock_.steady();
    const Millis deadline = deadlines_.try_emplace(shard, now + closed_shard_timeout_ms).first->second;
    const Slot& slot = slots_[shard];
    pinned_shards[shard] =
        now < deadline && (slot.request_pin.use_count() > 1 || slot.owner_pin.use_count() > 1);
  }
  return pinned_shards;
}

bool ShardPins::close_all_shards() {
  const std::lock_guard lock(mutex_);
  are_all_closed_ = true;
  return std::ranges::any_of(slots_, [](const Slot& slot) { return slot.request_pin.use_count() > 1; });
}

}  // namespace waybill
