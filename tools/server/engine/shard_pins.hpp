// Counts the users of each local shard, so that a node deletes a shard only after they have finished.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "events/commit/ids.hpp"
#include "events/support/time.hpp"

namespace waybill {

/// Until its last copy is destroyed, the node keeps the shard's mirror and views, and keeps them current. It
/// may outlive the engine.
using ShardPin = std::shared_ptr<void>;

/// Thread-safe.
class ShardPins {
 public:
  explicit ShardPins(const Clock& clock) : clock_(clock) {}

  /// Returns null if the shard is closed to new requests.
  ShardPin pin_for_request(ShardId shard) const;
  /// For a loaded shard and its deliveries.
  ShardPin pin_for_owner(ShardId shard) const { return slots_.at(shard).owner_pin; }

  /// See `KafkaJournalOptions::close_shards`. The pins of a shard that has been closed for an hour are
  /// ignored.
  ShardSet close_shards(ShardSet shards);
  /// For a node that is about to exit. Returns whether a request still has a pin.
  bool close_all_shards();

 private:
  /// Each pin is a copy of one of these, so `use_count()` counts them.
  struct Slot {
    const ShardPin request_pin = std::make_shared<bool>(), owner_pin = std::make_shared<bool>();
  };

  const Clock& clock_;
  const std::array<Slot, shard_count_max> slots_;
  /// Guards the remaining members, and makes checking them and copying a `request_pin` one step.
  mutable std::mutex mutex_;
  /// By closed shard, on the steady clock.
  std::map<ShardId, Millis> deadlines_;
  bool are_all_closed_ = false;
};

}  // namespace waybill
