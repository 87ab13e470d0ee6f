#include "events/task/decide.hpp"

#include <array>

#include "events/partner/failure_policy.hpp"
#include "events/support/hash.hpp"
#include "events/task/kinds.hpp"
#include "events/task/published_event.hpp"

namespace waybill {
namespace {

using schema::ReportStatus;

/// One overload for each command.
class Decider {
 public:
  Decider(const Task& task, const CommandContext& context, schema::EventT& event)
      : task_(task), state_(task.state), context_(context), event_(event) {}

  Rejection operator()(command::Create& create) {
    const schema::TaskSpecT& spec = *create.spec;
    event_.is_inbound = spec.is_inbound;
    set_common_fields(create.id, EventType::Created);
    event_.domain = create.domain;
    event_.service = spec.service;
    event_.partner = spec.partner;
    event_.run_state = create.blocked ? RunState::MEDIATING : RunState::QUEUED;
    event_.long_running = spec.long_running;
    event_.input_at = create.input_at;
    event_.content_at = create.content_at;
    event_.headers_at = create.headers_at;
    event_.evidence_at = create.evidence_at;
    event_.output_at = create.output_at;
    event_.mdn_at = create.mdn_at;
    Timestamp due = spec.run_at ? *spec.run_at : add_saturating(context_.now, spec.delay_ms.value_or(0));
    if (create.inheritance) {
      event_.order = create.inheritance->order;
      event_.turn = create.inheritance->mediation_sequence;
      due = create.inheritance->next_attempt_at;
    }
    if (due > context_.now) event_.next_attempt_at = due;
    event_.spec = std::move(create.spec);
    return Rejection::none;
  }

  Rejection operator()(const command::ReconcileStatus& reconcile) {
    if (!is_waiting(state_.status)) return Rejection::none;
    const Status status = get_reconciled_status(state_.status, reconcile.held, is_queued());
    if (status == state_.status) return Rejection::none;
    if (status == Status::HELD) return emit(EventType::Held, status);
    const bool joins_queue = status == Status::QUEUED && state_.status != Status::HELD;
    return emit(joins_queue ? EventType::Queued : EventType::Released, status);
  }

  Rejection operator()(command::Regulate) {
    if (state_.status != Status::NEW && state_.status != Status::PENDING) return Rejection::none;
    return emit(EventType::Regulated, Status::RATE_REGULATED);
  }

  Rejection operator()(command::Unblock) {
    if (state_.run_state != RunState::MEDIATING || state_.is_suspended) return Rejection::none;
    if (state_.keeps_result) return emit(EventType::Delegated, Status::RUNNING, RunState::RUNNING);
    return emit(EventType::Released, state_.status, RunState::QUEUED);
  }

  Rejection operator()(command::Block) {
    if (state_.run_state != RunState::QUEUED) return Rejection::not_waiting;
    return emit(EventType::Queued, state_.status, RunState::MEDIATING);
  }

  Rejection operator()(const command::FailUnstarted& failure) {
    if (!is_waiting(state_.status)) return Rejection::not_waiting;
    event_.message = failure.message;
    if (failure.failed_by) event_.failed_by = format_id(failure.failed_by);
    return emit_final(EventType::Failed, Status::FAILED, RunState::NOT_STARTED);
  }

  Rejection operator()(command::Attempt& attempt) {
    if (state_.run_state != RunState::QUEUED) return Rejection::not_waiting;
    event_.node = std::move(attempt.node);
    event_.worker = std::move(attempt.worker);
    event_.claim_id = std::move(attempt.claim_id);
    event_.lease_ms = attempt.lease_ms;
    event_.incarnation = attempt.incarnation;
    event_.counted_until = attempt.counted_until;
    event_.first_attempt_at = attempt.first_attempt_at;
    event_.evidence_at = attempt.evidence_at;
    event_.token_digest = attempt.token_digest;
    event_.is_workflow = attempt.is_workflow;
    return emit(EventType::Attempted, task_.is_delivery() ? Status::DELIVERING : Status::RUNNING,
                state_.interrupt_requested ? RunState::INTERRUPTING : RunState::RUNNING);
  }

  Rejection operator()(const command::Progress& progress) {
    if (!state_.attempt_seq) return Rejection::stale_attempt;
    event_.progress = std::make_unique<schema::ProgressT>(progress.progress);
    return emit(EventType::Progressed, state_.status);
  }

  Rejection operator()(command::MarkLongRunning) {
    if (state_.long_running || !is_active(state_.status)) return Rejection::none;
    emit(EventType::Prolonged, state_.status);
    event_.long_running = true;
    return Rejection::none;
  }

  Rejection operator()(const command::CompleteAttempt& outcome) {
    event_.attempt_seq = is_waiting(state_.status) ? outcome.suspended_attempt_seq : state_.attempt_seq;
    if (!event_.attempt_seq) return Rejection::stale_attempt;
    event_.mdn_at = outcome.mdn_at;
    event_.report = outcome.reported ? outcome.result : ReportStatus::none;
    event_.message = outcome.message;
    event_.output_at = outcome.output_at;
    event_.evidence_at = outcome.evidence_at;
    event_.transport_time_ms = outcome.transport_time_ms;

    switch (outcome.result) {
      case ReportStatus::success:
        if (state_.has_children) return emit(EventType::Delegated, Status::RUNNING);
        return emit(EventType::Succeeded, Status::DONE, RunState::COMPLETED);
      case ReportStatus::returned:
        if (must_stop()) return emit_stopped(outcome.successor);
        return emit(EventType::Returned, get_waiting_status(), RunState::QUEUED);
      case ReportStatus::suspend:
        event_.next_attempt_at = outcome.resume_at;
        event_.workflow_at = outcome.suspension_at;
        emit(EventType::Suspended, Status::PENDING, RunState::MEDIATING);
        event_.long_running |= !task_.is_delivery();
        break;
      case ReportStatus::interrupted:
        return emit_stopped(outcome.successor);
      case ReportStatus::not_started:
        return emit_final(EventType::Failed, Status::FAILED, RunState::NOT_STARTED);
      case ReportStatus::aborted:
        if ((state_.is_workflow || task_.spec().on_abort() == schema::OnAbort::retry) &&
            emit_retry(EventType::Aborted, outcome))
          break;
        return emit_final(EventType::Aborted, Status::ABORTED, RunState::ABORTED);
      default:
        event_.cause = outcome.cause;
        event_.step_seq = outcome.failed_step_seq;
        if (emit_retry(EventType::Failed, outcome)) break;
        return emit_final(EventType::Failed, Status::FAILED, RunState::COMPLETED);
    }
    return Rejection::none;
  }

  /// Progress resets the retry count, so that a long workflow survives any number of worker restarts.
  Rejection operator()(const command::Checkpoint& checkpoint) {
    if (!state_.attempt_seq) return Rejection::stale_attempt;
    event_.workflow_at = checkpoint.entry_at;
    emit(EventType::Checkpointed, state_.status);
    event_.retries = 0;
    return Rejection::none;
  }

  Rejection operator()(const command::Signal& signal) {
    if (const Rejection rejection = check_signal(task_); rejection != Rejection::none) return rejection;
    event_.workflow_at = signal.entry_at;
    event_.child_event_at = signal.child_event_at;
    if (signal.child) event_.other_task = format_id(signal.child);
    return emit(EventType::Signaled, state_.status,
                state_.is_suspended && signal.is_awaited ? RunState::QUEUED : state_.run_state);
  }

  Rejection operator()(const command::StoreMdn& mdn) {
    if (!state_.attempt_seq) return Rejection::stale_attempt;
    event_.mdn_at = mdn.mdn_at;
    return emit(EventType::Signaled, state_.status);
  }

  Rejection operator()(command::Resume) {
    return state_.is_suspended ? emit(EventType::Released, state_.status, RunState::QUEUED) : Rejection::none;
  }

  Rejection operator()(command::EndRetryWait) {
    if (const Rejection rejection = check_retry_now(task_); rejection != Rejection::none) return rejection;
    event_.ends_retry_wait = true;
    return emit(EventType::Released, state_.status);
  }

  Rejection operator()(const command::Spawn& spawn) {
    if (is_final(state_.status)) return Rejection::already_final;
    if (state_.has_children) return Rejection::none;
    event_.other_task = format_id(spawn.child);
    return emit(EventType::Spawned, state_.status);
  }

  Rejection operator()(command::Delegate) {
    if (state_.run_state != RunState::QUEUED) return Rejection::not_waiting;
    return emit(EventType::Delegated, Status::RUNNING, RunState::RUNNING);
  }

  Rejection operator()(const command::Join& join) {
    if (!is_active(state_.status) || state_.attempt_seq) return Rejection::none;
    event_.message = join.failure;
    event_.output_at = join.output_at;
    event_.transport_time_ms = join.transport_time_ms;
    if (join.failure.empty()) return emit(EventType::Succeeded, Status::DONE, RunState::COMPLETED);
    if (join.failed_by) event_.failed_by = format_id(join.failed_by);
    return emit_final(EventType::Failed, Status::FAILED, RunState::COMPLETED);
  }

  Rejection operator()(const command::Interrupt& interrupt) {
    const bool compensates = is_resumable(state_) && !interrupt.force;
    if (interrupt.inherited && is_waiting(state_.status) && !compensates) return emit_stopped(0);
    if (const Rejection rejection = check_interrupt(task_, interrupt.force); rejection != Rejection::none)
      return rejection;
    if (compensates) return emit(EventType::InterruptRequested, state_.status, RunState::QUEUED);
    if (!state_.attempt_seq) return emit_stopped(0);
    return emit(EventType::InterruptRequested, state_.status, RunState::INTERRUPTING);
  }

  Rejection operator()(const command::Resubmit& resubmit) {
    if (const Rejection rejection = check_resubmit(task_); rejection != Rejection::none) return rejection;
    if (!state_.attempt_seq) return emit_stopped(resubmit.successor);
    event_.resubmit = true;
    return emit(EventType::InterruptRequested, state_.status, RunState::INTERRUPTING);
  }

  Rejection operator()(const command::Restart& restart) {
    const Rejection rejection = check_restart(task_, restart.force);
    if (rejection != Rejection::none) return rejection;
    // A task that keeps its result is never QUEUED, so nothing can attempt it.
    const bool blocked = restart.blocked || restart.keeps_result;
    emit(EventType::Restarted, Status::PENDING, blocked ? RunState::MEDIATING : RunState::QUEUED);
    event_.keeps_result = restart.keeps_result;
    event_.step_seq = restart.step_seq;
    event_.discards_results = restart.discards_results;
    if (restart.caused_by) event_.other_task = format_id(restart.caused_by);
    event_.retries = 0;
    event_.turn = restart.mediation_sequence;
    return Rejection::none;
  }

  Rejection operator()(const command::Erase& erase) {
    if (const Rejection rejection = check_erase(task_); rejection != Rejection::none) return rejection;
    if (erase.failed_by) event_.failed_by = format_id(erase.failed_by);
    if (erase.successor) event_.other_task = format_id(erase.successor);
    emit(EventType::Erased, state_.status);
    if (!is_acknowledgement_pending(state_.acknowledgement)) event_.acknowledgement = state_.acknowledgement;
    return Rejection::none;
  }

  Rejection operator()(command::TrackAcknowledgement& track) {
    if (state_.status != Status::DONE) return Rejection::not_final;
    if (state_.is_erased) return Rejection::erased;
    event_.acknowledgement = track.status;
    event_.tracking_at = track.tracking_at;
    event_.tracking_keys = std::move(track.keys);
    event_.message = std::move(track.message);
    return emit(track.type, state_.status);
  }

 private:
  bool is_queued() const { return !context_.queue.empty(); }
  /// An interrupted workflow has further attempts, until its compensation is complete.
  bool must_stop() const { return state_.interrupt_requested && !state_.is_workflow; }
  Status get_waiting_status() const { return is_queued() ? Status::QUEUED : Status::PENDING; }

  void set_common_fields(TaskId id, EventType type) {
    event_.task = format_id(id);
    event_.seq = state_.seq + 1;
    event_.type = type;
    event_.at = context_.now;
    event_.by = context_.by;
    if (!event_.is_inbound) event_.queue = context_.queue;
  }

  Rejection emit(EventType type, Status status) { return emit(type, status, state_.run_state); }

  Rejection emit(EventType type, Status status, RunState run_state) {
    event_.is_inbound = task_.spec().is_inbound();
    set_common_fields(state_.id, type);
    event_.domain = task_.domain();
    event_.service = to_view(task_.spec().service());
    event_.partner = to_view(task_.spec().partner());
    event_.status = status;
    event_.run_state = run_state;
    event_.retries = state_.retries;
    event_.long_running = state_.long_running;
    if (type == EventType::Succeeded && context_.acknowledgement != AcknowledgementStatus::none) {
      event_.acknowledgement = context_.acknowledgement;
      // Its envelopes are due to be read now.
      event_.tracking_keys.push_back(context_.now);
    }
    if (needs_spec_fields(task_.spec(), type, status)) event_.creation_at = state_.created;
    return Rejection::none;
  }

  Rejection emit_final(EventType type, Status status, RunState run_state) {
    event_.final = true;
    return emit(type, status, run_state);
  }

  Rejection emit_stopped(TaskId successor) {
    if (!successor) return emit(EventType::Interrupted, Status::STOPPED, RunState::INTERRUPTED);
    event_.other_task = format_id(successor);
    return emit(EventType::Resubmitted, Status::STOPPED, RunState::RESUBMITTED);
  }

  /// The due time goes into the event, so replay needs no clock and no back-off rule.
  bool emit_retry(EventType type, const command::CompleteAttempt& outcome) {
    const Retry retry = task_.retry();
    const RetryUse use = get_failure_policy(outcome.cause).retry;
    if (must_stop() || !outcome.may_retry || use == RetryUse::forbidden) return false;
    const bool is_exempt = outcome.is_retry_exempt || use == RetryUse::exempt;
    if (!is_exempt && state_.retries >= retry.limit) return false;
    emit(type, get_waiting_status(), RunState::QUEUED);
    const Millis backoff =
        is_exempt ? 0 : compute_retry_wait(retry, ++event_.retries, context_.jitter_sample);
    event_.wait_ms = std::max(backoff, outcome.retry_after_ms);
    event_.next_attempt_at = add_saturating(context_.now, *event_.wait_ms);
    return true;
  }

  const Task& task_;
  const TaskState& state_;
  const CommandContext& context_;
  schema::EventT& event_;
};

}  // namespace

[[gnu::flatten]] Rejection decide(const Task& task, Command& command, const CommandContext& context,
                                  schema::EventT& event) {
  return std::visit(Decider(task, context, event), command);
}

Status get_reconciled_status(Status current, bool held, bool queued) {
  if (held) return Status::HELD;
  if (queued) return Status::QUEUED;
  return current == Status::HELD || current == Status::QUEUED ? Status::PENDING : current;
}

}  // namespace waybill
