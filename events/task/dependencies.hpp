// The rules of `after`: whether a dependency is met, pending or failed.
#pragma once

#include "events/task/commands.hpp"
#include "events/task/lookup.hpp"

namespace waybill {

struct DependencyStatus {
  enum class Kind { met, pending, failed, resubmitted };
  Kind kind;
  /// For `resubmitted`: the task to depend on instead.
  TaskId successor = 0;
};

/// For a dependent with this `mediation_sequence`. If the dependency was restarted after that, its earlier
/// outcome counts: it may now be behind the dependent for a mediation key.
DependencyStatus get_dependency_status(const TaskLookup& tasks, TaskId dependency,
                                       std::uint64_t mediation_sequence);

/// The command for a task whose dependency `cause` has failed.
command::FailUnstarted make_dependency_failure(const TaskLookup& tasks, TaskId cause);

}  // namespace waybill
