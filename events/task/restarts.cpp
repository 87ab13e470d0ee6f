#include "events/task/restarts.hpp"

#include <algorithm>

namespace waybill {

std::optional<command::Restart> decide_obsolete_failure(const TaskLookup& tasks, const TaskState& task) {
  const TaskId cause_id = get_failed_by(tasks.frames(), task);
  const std::optional<TaskState> cause = cause_id ? tasks.follow_successors(cause_id) : std::nullopt;
  if (!cause || has_failed(*cause)) return std::nullopt;
  const bool failed_through_child = task.run_state == RunState::COMPLETED;
  return command::Restart{.caused_by = cause_id, .keeps_result = failed_through_child};
}

std::vector<std::pair<TaskId, command::Restart>> decide_step_restarts(const TaskLookup& tasks,
                                                                      const TaskIndexLookup& index,
                                                                      TaskId agent) {
  std::vector<TaskState> steps;
  for (const TaskId id : index.list_children(agent)) {
    const std::optional<Task> step = tasks.find_task(id);
    if (step && step->spec().is_step() && step->state.run_state != RunState::RESUBMITTED)
      steps.push_back(step->state);
  }
  // A successor has a later id than the steps that follow it.
  std::ranges::sort(steps, {}, &TaskState::order);
  const bool are_all_done =
      std::ranges::all_of(steps, [](const TaskState& step) { return step.status == Status::DONE; });

  std::vector<std::pair<TaskId, command::Restart>> restarts;
  for (const TaskState& step : steps) {
    if (are_all_done || has_failed(step))
      restarts.emplace_back(step.id, command::Restart{.force = are_all_done});
  }
  return restarts;
}

void select_discarded_steps(FrameSource& frames, const TaskState& task, command::Restart& restart) {
  if (!task.has_entries || restart.keeps_result || restart.discards_results) return;
  restart.discards_results = task.status == Status::DONE;
  if (!restart.discards_results && task.outcome)
    restart.step_seq = read_event(frames, task.id, task.outcome).step_seq();
}

TaskId find_erased_step(const TaskLookup& tasks, const TaskIndexLookup& index, const Task& task) {
  if (!task.spec().steps()) return 0;
  for (const TaskId id : index.list_children(task.state.id)) {
    const std::optional<Task> step = tasks.find_task(id);
    if (step && step->spec().is_step() && step->state.is_erased) return id;
  }
  return 0;
}

TaskId find_child_to_restart(const TaskLookup& tasks, const Task& child) {
  const std::optional<Task> parent = tasks.find_parent(child);
  if (!parent || is_final(parent->state.status) || parent->state.keeps_result) return 0;
  const std::optional<TaskState> current = tasks.follow_successors(child.state.id);
  const bool failed_in_earlier_run =
      current && has_failed(*current) && current->mediation_sequence < parent->state.mediation_sequence;
  return failed_in_earlier_run ? current->id : 0;
}

TaskId find_agent_to_restart_first(const TaskLookup& tasks, const Task& step) {
  const std::optional<Task> agent = step.spec().is_step() ? tasks.find_parent(step) : std::nullopt;
  const bool is_first =
      agent && agent->spec().mediation_key() && get_failed_by(tasks.frames(), agent->state) == step.state.id;
  return is_first ? agent->state.id : 0;
}

}  // namespace waybill
