#include "actors/shard/dispatch/mdn_waits.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/as2/mdn_reader.hpp"
#include "events/support/id_text.hpp"
#include "events/support/limits.hpp"
#include "events/support/text.hpp"

namespace waybill {

void MdnWaits::complete_outcome(const schema::ReportT& report, command::CompleteAttempt& outcome) const {
  if (!report.mdn.empty()) outcome.mdn_at = log.append_payload(report.mdn);
  if (!report.expected_mdn) return;
  outcome.resume_at = add_saturating(time.now, report.mdn_timeout_ms);
  schema::SuspensionT suspension;
  suspension.signals = {"mdn"};
  suspension.mdn = clone(report.expected_mdn);
  outcome.suspension_at = log.append_payload(pack(suspension));
}

bool MdnWaits::apply_early_mdn(ActiveTask& task) const {
  const AttemptEvents events = find_attempt_events(task.state());
  return events.mdn && apply_mdn(task, events.suspended,
                                 read_payload(log, get_task_shard(task.id()), events.mdn), events.mdn);
}

Reply MdnWaits::handle_mdn(const Request& request, const schema::ReceiveMdnT& body) const {
  ActiveTask* task = tasks.activate_in_domain(request.domain, body.task);
  if (!task || !std::ranges::contains(body.partners, to_view(task->spec().partner())))
    throw make_not_found("there is no delivery " + format_id(body.task) + " to this partner");
  const TaskState& state = task->state();
  Reply reply;
  if (is_final(state.status)) return reply;
  const AttemptEvents events = find_attempt_events(state);
  if (state.attempt_seq && !events.mdn) {
    lifecycle.execute(*task, command::StoreMdn{log.append_payload(body.mdn)});
    reply.created = true;
  } else if (events.suspended && is_waiting(state.status)) {
    reply.created = apply_mdn(*task, events.suspended, body.mdn, 0);
  }
  return reply;
}

void MdnWaits::handle_deadline(ActiveTask& task) const {
  const TaskState& state = task.state();
  // A crash may have come between the suspension and an early MDN's outcome.
  if (!state.is_suspended || state.next_attempt_at > time.now || apply_early_mdn(task)) return;
  const Millis timeout_ms = state.next_attempt_at - read_event(log, task.id(), state.outcome).at();
  complete_attempt(
      task, state.outcome,
      {.result = schema::ReportStatus::fail,
       .message = fmt::format("no valid MDN arrived within as2.mdn_timeout_ms={}; check as2.mdn_url, and the "
                              "server's log for an MDN that as2.partner_certificate does not verify",
                              timeout_ms),
       .cause = schema::FailureCause::unavailable});
}

MdnWaits::AttemptEvents MdnWaits::find_attempt_events(const TaskState& task) const {
  AttemptEvents events;
  for (Position position = task.last; task.attempted && position > task.attempted;) {
    const Frame frame = log.read_frame(get_task_shard(task.id), position);
    const auto& event = get_root<schema::Event>(frame.body);
    if (event.type() == EventType::Restarted) return {};
    if (event.type() == EventType::Suspended) events.suspended = position;
    if (event.type() == EventType::Signaled) events.mdn = event.mdn_at();
    position = frame.previous;
  }
  return events;
}

bool MdnWaits::apply_mdn(ActiveTask& task, Position suspended, const std::string& mdn,
                         Position mdn_at) const {
  const auto suspension = unpack<schema::Suspension>(
      read_payload(log, get_task_shard(task.id()), read_event(log, task.id(), suspended).workflow_at()));
  // The node that received the MDN has parsed it, and has verified its signature.
  const as2::MdnVerdict verdict =
      as2::evaluate_mdn(as2::Mdn::parse(as2::MimeEntity::parse(mdn)).value(), *suspension.mdn);
  // After the deadline, a success makes the retry unnecessary. A failure has been counted already.
  if (verdict.failure && !task.state().is_suspended) return false;
  complete_attempt(task, suspended,
                   {.result = verdict.failure ? schema::ReportStatus::fail : schema::ReportStatus::success,
                    .message = to_valid_utf8(verdict.message, limits::message_bytes_max),
                    .output_at = log.append_payload(verdict.output),
                    .cause = verdict.failure.value_or(schema::FailureCause::document),
                    .mdn_at = mdn_at ? mdn_at : log.append_payload(mdn)});
  return true;
}

void MdnWaits::complete_attempt(ActiveTask& task, Position suspended,
                                command::CompleteAttempt outcome) const {
  const schema::Event& event = read_event(log, task.id(), suspended);
  outcome.suspended_attempt_seq = event.attempt_seq();
  outcome.evidence_at = event.evidence_at();
  outcome.transport_time_ms = event.transport_time_ms();
  lifecycle.execute(task, std::move(outcome));
}

}  // namespace waybill
