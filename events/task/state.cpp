#include "events/task/state.hpp"

#include <fmt/format.h>

#include "events/commit/frame.hpp"
#include "events/support/buffers.hpp"

namespace waybill {
namespace {

TaskState make_initial_state(const schema::Event& event, Position position) {
  const schema::TaskSpec& spec = *event.spec();
  TaskState task;
  task.id = parse_stored_id(event.task());
  task.order = event.order() ? event.order() : task.id;
  task.mediation_sequence = event.turn() ? event.turn() : task.id;
  task.next_attempt_at = event.next_attempt_at();
  task.created = position;
  task.priority = spec.priority();
  task.has_constraints = spec.mediation_key() || spec.parent() || spec.after() || spec.target_node() ||
                         spec.avoid_worker() || spec.steps() || spec.is_inbound() || spec.fairness_key();
  return task;
}

}  // namespace

[[gnu::flatten]] void apply(TaskState& task, const schema::Event& event, Position position) {
  switch (event.type()) {
    case EventType::Created:
      task = make_initial_state(event, position);
      break;
    case EventType::Attempted:
      task.attempted = position;
      task.attempt_seq = event.seq();
      task.is_workflow = event.is_workflow();
      task.next_attempt_at = 0;
      // A workflow does not repeat the steps that reported its progress.
      if (!task.is_workflow) task.progressed = 0;
      break;
    case EventType::Suspended:
      task.is_suspended = true;
      task.outcome = position;
      task.attempt_seq = 0;
      task.next_attempt_at = event.next_attempt_at();
      break;
    case EventType::Checkpointed:
    case EventType::Signaled:
      task.has_entries |= !event.mdn_at();
      break;
    case EventType::Aborted:
      task.was_aborted = true;
      [[fallthrough]];
    case EventType::Failed:
      task.has_failure = true;
      [[fallthrough]];
    case EventType::Succeeded:
    case EventType::Delegated:
      // With `keeps_result`, `outcome` must still point to the event that has the result.
      if (event.type() != EventType::Delegated || !task.keeps_result) task.outcome = position;
      [[fallthrough]];
    case EventType::Returned:
      task.attempt_seq = 0;
      task.next_attempt_at = event.next_attempt_at();
      break;
    case EventType::Interrupted:
    case EventType::Resubmitted:
      if (event.attempt_seq()) task.outcome = position;
      task.attempt_seq = 0;
      task.next_attempt_at = 0;
      [[fallthrough]];
    case EventType::InterruptRequested:
      task.interrupt_requested = true;
      task.resubmit_requested = event.resubmit();
      task.has_entries |= task.is_workflow;
      break;
    case EventType::Restarted:
      task.mediation_sequence = event.turn();
      task.progressed = 0;
      task.was_restarted = true;
      task.keeps_result = event.keeps_result();
      task.interrupt_requested = task.resubmit_requested = false;
      break;
    case EventType::Progressed:
      task.progressed = position;
      break;
    case EventType::Spawned:
      task.has_children = true;
      break;
    case EventType::Released:
      if (event.ends_retry_wait()) task.next_attempt_at = 0;
      break;
    case EventType::Held:
    case EventType::Queued:
    case EventType::Regulated:
    case EventType::Prolonged:
    case EventType::EnvelopeRead:
    case EventType::Acknowledged:
    case EventType::AcknowledgementOverdue:
      break;
    case EventType::Erased:
      task.is_erased = true;
      break;
    default:
      throw CorruptionError(fmt::format("event {} of task {} has the unknown type {}", event.seq(),
                                        to_view(event.task()), static_cast<int>(event.type())));
  }
  if (task.is_suspended && event.run_state() != RunState::MEDIATING) {
    task.is_suspended = false;
    task.next_attempt_at = event.next_attempt_at();
  }
  task.last = position;
  task.seq = event.seq();
  if (!task.is_erased && !is_tracking_event(event.type())) task.updated_at = event.at();
  task.acknowledgement = event.acknowledgement();
  task.status = event.status();
  task.run_state = event.run_state();
  task.retries = event.retries();
  task.long_running = event.long_running();
}

std::string_view get_status_name(Status status) {
  return status == Status::RATE_REGULATED ? "RATE-REGULATED" : schema::EnumNameStatus(status);
}

std::optional<Status> parse_status(std::string_view name) {
  for (const Status status : schema::EnumValuesStatus()) {
    if (get_status_name(status) == name) return status;
  }
  return std::nullopt;
}

TaskId parse_stored_id(const flatbuffers::String* text) { return parse_id(to_view(text)).value_or(0); }

}  // namespace waybill
