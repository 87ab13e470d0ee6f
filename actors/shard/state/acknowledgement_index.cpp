#include "actors/shard/state/acknowledgement_index.hpp"

namespace waybill {
namespace {

bool is_due_time(std::uint64_t key) { return key <= static_cast<std::uint64_t>(timestamp_max); }

}  // namespace

void AcknowledgementIndex::update_task(const TaskState& task, const schema::Event& event) {
  RecentTask& recent = recent_tasks_[task.id];
  erase_entries(task.id, recent);
  recent = {get_commit_number(task.last)};
  updates_.emplace_back(recent.commit, task.id);
  if (event.tracking_keys()) recent.keys.assign(event.tracking_keys()->begin(), event.tracking_keys()->end());
  for (const std::uint64_t key : recent.keys) {
    const AcknowledgementEntry entry{key, task.id};
    recent_entries_.insert(entry);
    if (is_due_time(key) && (!next_due_ || entry < *next_due_)) next_due_ = entry;
  }
}

void AcknowledgementIndex::evict_applied(CommitNumber applied) {
  for (; !updates_.empty() && updates_.front().first <= applied; updates_.pop_front()) {
    const auto recent = recent_tasks_.find(updates_.front().second);
    if (recent == recent_tasks_.end() || recent->second.commit > applied) continue;
    erase_entries(recent->first, recent->second);
    recent_tasks_.erase(recent);
  }
}

void AcknowledgementIndex::erase_entries(TaskId task, const RecentTask& recent) {
  for (const std::uint64_t key : recent.keys) recent_entries_.erase({key, task});
}

std::optional<AcknowledgementEntry> AcknowledgementIndex::find_entry(AcknowledgementEntry bound,
                                                                     std::uint64_t last_key,
                                                                     Direction direction) const {
  const std::optional<AcknowledgementEntry> stored = state_store_.find_acknowledgement_entry(
      bound, last_key, direction, [&](TaskId task) { return recent_tasks_.contains(task); });
  if (direction == Direction::ascending) {
    const auto next = recent_entries_.upper_bound(bound);
    return next != recent_entries_.end() && (!stored || *next < *stored) ? *next : stored;
  }
  const auto next = recent_entries_.lower_bound(bound);
  return next != recent_entries_.begin() && (!stored || *std::prev(next) > *stored) ? *std::prev(next)
                                                                                    : stored;
}

TaskId AcknowledgementIndex::find_task(std::uint64_t key, TaskId bound, Direction direction) const {
  const std::optional<AcknowledgementEntry> entry = find_entry({key, bound}, key, direction);
  return entry && entry->key == key ? entry->task : 0;
}

void AcknowledgementIndex::find_next_due(AcknowledgementEntry after) {
  next_due_ = find_entry(after, timestamp_max, Direction::ascending);
  if (next_due_ && !is_due_time(next_due_->key)) next_due_.reset();
}

TaskId AcknowledgementIndex::pop_due_task(Timestamp now) {
  if (!next_due_ || static_cast<Timestamp>(next_due_->key) > now) return 0;
  const AcknowledgementEntry entry = *next_due_;
  find_next_due(entry);
  return entry.task;
}

std::optional<Timestamp> AcknowledgementIndex::get_next_due() const {
  return next_due_ ? std::optional<Timestamp>(next_due_->key) : std::nullopt;
}

}  // namespace waybill
