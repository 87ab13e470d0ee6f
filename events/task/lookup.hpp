// The read-only access to other tasks that rules have.
#pragma once

#include <optional>
#include <vector>

#include "events/task/task.hpp"

namespace waybill {

/// Finds tasks by id. A removed task is not found.
class TaskLookup {
 public:
  virtual ~TaskLookup() = default;
  virtual std::optional<TaskState> find_state(TaskId id) const = 0;
  virtual std::optional<Task> find_task(TaskId id) const = 0;
  /// For the events and payloads that a task's state points to.
  virtual FrameSource& frames() const = 0;

  std::optional<Task> find_parent(const Task& task) const {
    const TaskId parent = parse_stored_id(task.spec().parent());
    return parent ? find_task(parent) : std::nullopt;
  }

  /// The task itself or, if it was resubmitted, its last successor.
  std::optional<TaskState> follow_successors(TaskId id) const {
    std::optional<TaskState> task = find_state(id);
    while (task && task->run_state == RunState::RESUBMITTED)
      task = find_state(find_successor(frames(), *task));
    return task;
  }
};

/// Finds the ids of tasks by their fields. A task that it returns may have been removed or erased since.
class TaskIndexLookup {
 public:
  virtual ~TaskIndexLookup() = default;
  /// These two return the newest match, or 0. `before` is an exclusive bound on the id.
  virtual TaskId find_by_key(const std::string& scoped_key) const = 0;
  virtual TaskId find_by_document(std::string_view domain, std::string_view document,
                                  TaskId before) const = 0;
  /// In ascending order.
  virtual std::vector<TaskId> list_children(TaskId parent) const = 0;
};

}  // namespace waybill
