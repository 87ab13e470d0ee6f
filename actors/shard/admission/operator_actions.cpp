#include "actors/shard/admission/operator_actions.hpp"

#include "events/task/kinds.hpp"
#include "events/task/restart_precondition.hpp"

namespace waybill {

using schema::Action;

Reply OperatorActions::handle_request(const Request& request, const schema::ActT& act) const {
  Reply reply;
  for (const TaskId id : act.tasks) {
    ActiveTask* task = tasks.activate_in_domain(request.domain, id);
    const std::optional<RequestError> error =
        task ? find_error(task->task(), act) : make_not_found("there is no task " + format_id(id));
    if (error && act.describe) throw RequestError(*error);
    if (error) continue;
    if (!act.dry_run) execute(*task, act, request.by);
    if (act.describe) reply.task = replies.describe(task->state(), false);
    ++reply.changed;
  }
  return reply;
}

std::optional<RequestError> OperatorActions::find_error(const Task& task, const schema::ActT& act) const {
  if (auto error = find_restart_precondition_error(task.state, act.ended_by)) return error;
  const Rejection rejection = act.action == Action::interrupt  ? check_interrupt(task, act.force)
                              : act.action == Action::resubmit ? check_resubmit(task)
                              : act.action == Action::retry    ? check_retry_now(task)
                                                               : check_restart(task, act.force);
  if (rejection != Rejection::none) return make_rejection_error(rejection, task);
  return act.action == Action::restart ? restarter.find_requeue_error(task) : std::nullopt;
}

void OperatorActions::execute(ActiveTask& task, const schema::ActT& act, std::string_view by) const {
  if (act.action == Action::interrupt) {
    attempts.interrupt_task(task, command::Interrupt{.force = act.force}, by);
  } else if (act.action == Action::resubmit) {
    attempts.interrupt_task(task, command::Resubmit{log.allocate_task_id(time.now)}, by);
  } else if (act.action == Action::retry) {
    lifecycle.execute(task, command::EndRetryWait{}, by);
  } else {
    const std::uint32_t step_seq =
        act.from_step.empty() ? 0 : workflows.get_step_seq(task.state(), act.from_step);
    restarter.restart_task(task,
                           {.force = act.force, .step_seq = step_seq, .discards_results = step_seq != 0}, by);
  }
}

}  // namespace waybill
