#include "events/task/removal.hpp"

#include <algorithm>

namespace waybill {
namespace {

bool is_removable(const TaskLookup& tasks, const Task& task, const RemovalRequest& request,
                  const std::vector<TaskId>& removed) {
  const TaskState& state = task.state;
  const auto is_removed_first = [&](const Task& other) {
    return request.is_dry_run ? is_removable(tasks, other, request, removed)
                              : std::ranges::contains(removed, other.state.id);
  };
  if (!is_final(state.status) || state.updated_at > request.ended_by || request.is_referenced(state.id))
    return false;
  if (is_acknowledgement_pending(state.acknowledgement)) return false;
  // A shard rebuilds its rate windows from the attempts that still count against a limit.
  if (state.attempted && read_event(tasks.frames(), state.id, state.attempted).counted_until() > request.now)
    return false;

  // The tasks that share a payload are found along the chain of successors, so it must have no hole.
  const TaskId predecessor_id = parse_stored_id(task.spec().resubmitted_from());
  const std::optional<Task> predecessor = predecessor_id ? tasks.find_task(predecessor_id) : std::nullopt;
  if (predecessor && !is_removed_first(*predecessor)) return false;
  const std::optional<Task> parent = tasks.find_parent(task);
  if (!parent) return true;
  // The parent's outcome still depends on this task.
  if (!is_final(parent->state.status)) return false;
  // An agent needs all its steps for a restart, and a workflow the results of its calls. A parent that failed
  // through a child may be joined again, and then needs every child that failed.
  const bool is_needed = task.spec().is_step() || (task.spec().awaited() && has_failed(parent->state)) ||
                         (has_failed(state) && get_failed_by(tasks.frames(), parent->state));
  return !is_needed || is_removed_first(*parent);
}

}  // namespace

std::vector<TaskId> decide_removal(const TaskLookup& tasks, const RemovalRequest& request) {
  std::vector<TaskId> removed;
  for (const TaskId id : request.candidates) {
    const std::optional<Task> task = tasks.find_task(id);
    if (task && task->domain() == request.domain && is_removable(tasks, *task, request, removed))
      removed.push_back(id);
  }
  return removed;
}

}  // namespace waybill
