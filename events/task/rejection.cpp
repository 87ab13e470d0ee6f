#include "events/task/rejection.hpp"

#include <fmt/format.h>

namespace waybill {

RequestError make_rejection_error(Rejection rejection, const Task& task) {
  const auto make_conflict = [&](const char* code, std::string_view reason) {
    return RequestError(ErrorKind::conflict, code,
                        fmt::format("task {} is {}: {}", format_id(task.state.id),
                                    get_status_name(task.state.status), reason));
  };
  switch (rejection) {
    case Rejection::already_final:
      return make_conflict("already_final", "it has ended; use restart to run it again");
    case Rejection::already_interrupting:
      return make_conflict("already_interrupting",
                           "an interrupt is already pending, and its executor has not reported yet");
    case Rejection::kind_forbids:
      return make_conflict("kind_forbids", fmt::format("a task of kind {} cannot be resubmitted",
                                                       EnumNameKind(task.spec().kind())));
    case Rejection::not_interruptible:
      return make_conflict("not_interruptible", "its interruption is \"none\"");
    case Rejection::not_resubmittable:
      return make_conflict("not_resubmittable",
                           "only interruption \"resubmittable\" allows that while it runs");
    case Rejection::past_first_progress:
      return make_conflict("past_first_progress",
                           "a transmission cannot be stopped once it has reported progress");
    case Rejection::waits_for_children:
      return make_conflict("waits_for_children", "its own work is done; resubmit its children instead");
    case Rejection::not_final:
      return make_conflict("not_final", "only a task that has ended can be restarted");
    case Rejection::already_done:
      return make_conflict("already_done", "to run it again, restart it with \"force\":true");
    case Rejection::was_resubmitted:
      return make_conflict("was_resubmitted", "a successor has replaced it; see resubmitted_as");
    case Rejection::erased:
      return make_conflict("erased", "its input and document are erased; submit a new task");
    case Rejection::is_workflow:
      return make_conflict(
          "is_workflow",
          "a successor would lose its checkpoints and signals; interrupt and restart it instead");
    case Rejection::not_a_workflow:
      return make_conflict("not_a_workflow", "a delivery or an agent receives no signals");
    case Rejection::unusable_record:
      return make_conflict("unusable_record",
                           "it holds an unusable record; correct that, and submit a new task");
    case Rejection::inbound:
      return make_conflict("inbound", "it holds a received document; restart a subscriber's task instead");
    case Rejection::no_retry_wait:
      return make_conflict("no_retry_wait", "it is not waiting for a retry");
    case Rejection::stale_attempt:
      return make_conflict("stale_attempt", "that attempt has ended");
    case Rejection::not_waiting:
    case Rejection::none:
      break;
  }
  return make_conflict("not_waiting", "it is not waiting for an attempt");
}

}  // namespace waybill
