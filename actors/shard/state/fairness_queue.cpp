#include "actors/shard/state/fairness_queue.hpp"

#include <iterator>
#include <limits>
#include <utility>

namespace waybill {

void FairnessQueue::set_concurrency_per_key(std::uint32_t limit) {
  if (std::exchange(concurrency_per_key_, limit) == limit) return;
  for (auto subqueue = subqueues_.begin(); subqueue != subqueues_.end(); ++subqueue)
    update_rotation(subqueue);
}

void FairnessQueue::insert(const ReadyPosition& position, const schema::TaskSpec& spec) {
  const auto [subqueue, is_new] = subqueues_.try_emplace(make_id(position, spec));
  task_count_ += subqueue->second.positions.insert(position).second;
  if (!is_new) return;
  affinity_subqueue_count_ += !subqueue->first.affinity.empty();
  subqueue->second.sequence = ++last_sequence_;
  update_rotation(subqueue);
}

void FairnessQueue::erase(const ReadyPosition& position, const schema::TaskSpec& spec) {
  const auto subqueue = subqueues_.find(make_id(position, spec));
  if (subqueue != subqueues_.end()) erase_position(subqueue, position);
}

void FairnessQueue::drop(const ReadyPosition& position) {
  for (auto subqueue = subqueues_.begin(); subqueue != subqueues_.end();)
    subqueue = erase_position(subqueue, position);
}

FairnessQueue::Subqueues::iterator FairnessQueue::erase_position(Subqueues::iterator subqueue,
                                                                 const ReadyPosition& position) {
  task_count_ -= subqueue->second.positions.erase(position);
  if (!subqueue->second.positions.empty()) return std::next(subqueue);
  affinity_subqueue_count_ -= !subqueue->first.affinity.empty();
  remove_from_rotation(subqueue);
  return subqueues_.erase(subqueue);
}

void FairnessQueue::add_running(const ReadyPosition& position, const schema::TaskSpec& spec, int delta) {
  if (!spec.fairness_key()) {
    if (delta > 0 && has_rotation(position.priority))
      unkeyed_sequences_[position.priority] = ++last_sequence_;
    return;
  }
  const SubqueueId id = make_id(position, spec);
  if (const auto served = subqueues_.find(id); delta > 0 && served != subqueues_.end()) {
    rotation_.erase({id.priority, std::exchange(served->second.sequence, ++last_sequence_)});
    update_rotation(served);
  }

  const bool was_at_limit = is_at_limit(id.key);
  if ((running_counts_[id.key] += delta) == 0) running_counts_.erase(id.key);
  if (is_at_limit(id.key) == was_at_limit) return;
  for (auto subqueue = subqueues_.lower_bound({id.key, std::numeric_limits<std::int64_t>::min()});
       subqueue != subqueues_.end() && subqueue->first.key == id.key; ++subqueue)
    update_rotation(subqueue);
}

std::optional<ReadyPosition> FairnessQueue::find_first(const Claimant& claimant,
                                                       std::optional<ReadyPosition> unkeyed) const {
  std::optional<std::pair<std::int64_t, std::uint64_t>> unkeyed_rank;
  if (unkeyed) {
    const auto sequence = unkeyed_sequences_.find(unkeyed->priority);
    unkeyed_rank.emplace(unkeyed->priority, sequence == unkeyed_sequences_.end() ? 0 : sequence->second);
  }
  for (const auto& [rank, subqueue] : rotation_) {
    if (unkeyed_rank && *unkeyed_rank < rank) break;
    if (subqueue->first.affinity.allows(claimant)) return *subqueue->second.positions.begin();
  }
  return unkeyed;
}

bool FairnessQueue::is_at_limit(std::string_view key) const {
  if (!concurrency_per_key_) return false;
  const auto count = running_counts_.find(key);
  return count != running_counts_.end() && count->second >= concurrency_per_key_;
}

void FairnessQueue::update_rotation(Subqueues::iterator subqueue) {
  if (is_at_limit(subqueue->first.key)) return remove_from_rotation(subqueue);
  rotation_[{subqueue->first.priority, subqueue->second.sequence}] = subqueue;
}

void FairnessQueue::remove_from_rotation(Subqueues::iterator subqueue) {
  const std::int64_t priority = subqueue->first.priority;
  rotation_.erase({priority, subqueue->second.sequence});
  if (!has_rotation(priority)) unkeyed_sequences_.erase(priority);
}

bool FairnessQueue::has_rotation(std::int64_t priority) const {
  const auto first = rotation_.lower_bound({priority, 0});
  return first != rotation_.end() && first->first.first == priority;
}

}  // namespace waybill
