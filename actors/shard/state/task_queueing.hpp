// Puts each waiting task where it waits: in its ready queue, or in the timer queue until it is due.
#pragma once

#include "actors/shard/state/dispatch_queues.hpp"
#include "actors/shard/state/reevaluation_queue.hpp"
#include "actors/shard/state/task_table.hpp"

namespace waybill {

/// A `spec` may be null unless the task `has_constraints`.
class TaskQueueing {
 public:
  TaskQueueing(const ShardTime& time, const TaskLookup& tasks, DispatchQueues& queues,
               ReevaluationQueue& reevaluations)
      : time_(time), tasks_(tasks), queues_(queues), reevaluations_(reevaluations) {}

  DispatchQueue& get_queue(ActiveTask& task);

  /// For a task that is created, restarted or loaded.
  void add_unfinished_task(DispatchQueue& queue, const TaskState& task, const schema::TaskSpec* spec);
  void remove_ended_task(DispatchQueue& queue, const TaskState& task);
  /// Does nothing unless the task's run state is QUEUED, or it is suspended until a time.
  void enqueue_task(DispatchQueue& queue, const TaskState& task, const schema::TaskSpec* spec);
  void dequeue_task(DispatchQueue& queue, const TaskState& task, const schema::TaskSpec* spec);

  /// Moves at most `count_max` tasks whose time has come to their ready queues.
  void enqueue_due_tasks(std::size_t count_max);
  std::optional<Timestamp> get_next_due() const;

 private:
  DispatchQueue& get_queue(const Task& task);

  const ShardTime& time_;
  const TaskLookup& tasks_;
  DispatchQueues& queues_;
  ReevaluationQueue& reevaluations_;
  /// Due time and task, earliest first.
  absl::btree_set<std::pair<Timestamp, TaskId>> delayed_;
};

}  // namespace waybill
