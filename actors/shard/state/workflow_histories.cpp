#include "actors/shard/state/workflow_histories.hpp"

#include "actors/runtime/prefetch.hpp"

namespace waybill {
namespace {

constexpr std::size_t cached_history_bytes_max = 64 << 20;
constexpr std::uint32_t short_history_events_max = 64;

}  // namespace

const WorkflowHistory& WorkflowHistories::get_history(const TaskState& task) {
  if (const auto found = entries_by_task_.find(task.id); found != entries_by_task_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
  } else {
    entries_by_task_[task.id] = entries_.emplace(entries_.begin(), task.id);
  }
  Entry& entry = entries_.front();
  entry.history.update(frames_, task);
  update_size(entry);
  while (bytes_ > cached_history_bytes_max && entries_.size() > 1) evict(std::prev(entries_.end()));
  return entry.history;
}

void WorkflowHistories::add_checkpoint(const TaskState& task, const WorkflowEntry& checkpoint) {
  const auto found = entries_by_task_.find(task.id);
  if (found == entries_by_task_.end()) return;
  found->second->history.add_checkpoint(task, checkpoint);
  update_size(*found->second);
}

void WorkflowHistories::prefetch_history(TaskId task) const {
  if (const auto found = entries_by_task_.find(task); found != entries_by_task_.end())
    prefetch_bytes(&*found->second, sizeof(Entry));
}

void WorkflowHistories::update_size(Entry& entry) {
  bytes_ -= std::exchange(entry.bytes, sizeof entry + entry.history.get_memory_bytes());
  bytes_ += entry.bytes;
}

void WorkflowHistories::release_history(const TaskState& task) {
  if (task.attempt_seq || (!is_final(task.status) && task.seq > short_history_events_max)) return;
  if (const auto found = entries_by_task_.find(task.id); found != entries_by_task_.end())
    evict(found->second);
}

void WorkflowHistories::evict(std::list<Entry>::iterator entry) {
  bytes_ -= entry->bytes;
  entries_by_task_.erase(entry->task);
  entries_.erase(entry);
}

}  // namespace waybill
