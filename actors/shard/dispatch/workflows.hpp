// Stores workflows' checkpoints and signals, and decides whether a workflow may suspend.
#pragma once

#include "actors/shard/state/task_lifecycle.hpp"

namespace waybill {

struct Workflows {
  const ShardTime& time;
  CommitLog& log;
  TaskTable& tasks;
  TaskLifecycle& lifecycle;
  WorkflowHistories& histories;

  Reply handle_signal(const Request& request, const schema::SignalT& signal) const;

  /// Throws a RequestError, before it writes anything, if they exceed a limit or the task is no workflow.
  void store_checkpoints(ActiveTask& task, const schema::WorkflowReportT& report, std::string_view by) const;
  /// False if the wait is already over, or the worker has yet to see an entry. The caller suspends the task
  /// before it handles another request, so no wake-up is lost.
  bool can_suspend(const TaskState& task, const schema::WorkflowReportT& report) const;
  /// Adds the workflow's part of a final report to `outcome`.
  void complete_outcome(const TaskState& task, const schema::WorkflowReportT& report,
                        command::CompleteAttempt& outcome) const;
  /// The entries after `cursor` that the attempt in progress did not write.
  schema::WorkflowPageT read_new_entries(const TaskState& task, std::uint32_t cursor,
                                         std::size_t bytes_max) const;

  /// For a repeated submission of an awaited child: whether its parent has its end already.
  bool has_signaled_parent(const Task& child) const;
  /// The child may have ended before its parent's restart. If so, signals that again.
  void repeat_child_signal(TaskId child) const;
  /// The seq from which a restart from the step `name` discards. Throws a RequestError if there is no such
  /// step.
  std::uint32_t get_step_seq(const TaskState& task, std::string_view name) const;
};

}  // namespace waybill
