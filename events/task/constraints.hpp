// The fields of a task that make it wait for other tasks.
#pragma once

#include "events/task/task.hpp"
#include "events/task/wait_graph.hpp"

namespace waybill {

struct TaskConstraints {
  /// Without its `partner_sequence` unless `is_related`.
  WaitNode node;
  std::vector<TaskId> after;
  /// Whether it can be part of a cycle even if no other task names it.
  bool is_related = false;
};

TaskConstraints make_constraints(std::string_view domain, const schema::TaskSpecT& spec, std::uint64_t order,
                                 std::uint64_t mediation_sequence, bool is_related = false);
TaskConstraints make_constraints(const Task& task, bool is_related = false);

}  // namespace waybill
