// Selects the tasks that represent a tree of parents and children.
#pragma once

#include <utility>
#include <vector>

#include "projections/task_status/task_reader.hpp"

namespace waybill {

struct TaskTree {
  /// Breadth first, from the root.
  std::vector<TaskState> tasks;
  /// Each listed task that has unlisted children, with their count.
  std::vector<std::pair<TaskId, std::size_t>> omitted_children;
};

/// Returns at most `task_count_max` tasks of the tree that contains `task`. If it has more, the priority is:
/// `task`, FAILED and ABORTED tasks, running tasks, the rest. A task is listed only with its ancestors.
TaskTree read_task_tree(TaskReader& reader, const TaskState& task, std::size_t task_count_max);

}  // namespace waybill
