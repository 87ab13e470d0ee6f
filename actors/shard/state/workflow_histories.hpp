// Caches the history indexes of a shard's workflows. An evicted index is rebuilt from the task's events.
#pragma once

#include <list>

#include "events/task/workflow_history.hpp"

namespace waybill {

class WorkflowHistories {
 public:
  explicit WorkflowHistories(FrameSource& frames) : frames_(frames) {}

  /// Up to date with `task`, and valid until the next call.
  const WorkflowHistory& get_history(const TaskState& task);
  /// For the task's latest event, which is the Checkpointed of `checkpoint`. It saves reading that back.
  void add_checkpoint(const TaskState& task, const WorkflowEntry& checkpoint);
  void prefetch_history(TaskId task) const;
  /// Evicts the index of a task that has ended, or that waits and has few events. So a waiting workflow costs
  /// no more than any waiting task, and a long one is not indexed again after each wait.
  void release_history(const TaskState& task);

 private:
  struct Entry {
    TaskId task = 0;
    std::size_t bytes = 0;
    WorkflowHistory history;
  };

  void update_size(Entry& entry);
  void evict(std::list<Entry>::iterator entry);

  FrameSource& frames_;
  /// Most recently used first.
  std::list<Entry> entries_;
  absl::flat_hash_map<TaskId, std::list<Entry>::iterator> entries_by_task_;
  std::size_t bytes_ = 0;
};

}  // namespace waybill
