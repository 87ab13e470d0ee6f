#include "actors/shard/dispatch/attempts.hpp"

#include <fmt/format.h>

#include "events/partner/delivery_outcome.hpp"
#include "events/support/assert.hpp"
#include "events/support/credential_masking.hpp"
#include "events/task/attempts.hpp"
#include "events/task/decide.hpp"
#include "events/task/document_check.hpp"
#include "events/task/kinds.hpp"

namespace waybill {

using schema::ReportStatus;

/// After a restart, an orphaned attempt must be aborted before the downtime times it out or makes it
/// long-running.
constexpr Millis orphan_grace_ms = 5'000;

std::uint64_t compute_claim_key(std::string_view domain, std::string_view worker, std::string_view claim_id) {
  return claim_id.empty() ? 0 : fast_hash(claim_id, fast_hash(worker, fast_hash(domain))) | 1;
}

std::unique_ptr<schema::AttemptT> Attempts::start_attempt(DispatchQueue& queue, const ReadyPosition& position,
                                                          command::Attempt command,
                                                          std::string_view by) const {
  ActiveTask* task = nullptr;
  std::unique_ptr<schema::AttemptT> attempt;
  std::string document_error;
  // Everything is read before anything is written.
  skip_if_corrupt(position.task, [&] {
    task = &tasks.activate_existing(position.task);
    document_error = check_stored_document(log, task->task());
    attempt = prepare_attempt(task->task(), command.is_workflow);
  });
  if (!attempt) {
    queue.ready.drop(position);
    return nullptr;
  }

  task->queue = &queue;
  if (!document_error.empty()) {
    lifecycle.fail_unstarted(*task, {document_error});
    return nullptr;
  }
  if (task->state().attempted) command.first_attempt_at = attempt->first_attempt_at;
  lifecycle.reconcile_status(*task);
  if (const schema::RateT* rate = queue.get_rate()) {
    command.counted_until = RateWindow::get_slot_end(*rate, time.now);
    queue.starts.add_slot(command.counted_until);
  }
  // Stored before the send, so the URL is known even if no report follows. A worker chooses its own.
  if (queue.partner && command.incarnation)
    command.evidence_at = log.append_payload(mask_url(queue.partner->settings->url));
  const Keyring& keyring = *settings.keyring;
  attempt->token = compute_attempt_token(position.task, task->state().seq + 1,
                                         keyring.token_keys()[keyring.active_index()]);
  command.token_digest = compute_token_digest(position.task, attempt->token);
  const Rejection rejection = lifecycle.execute(*task, std::move(command), by);
  WAYBILL_ASSERT(rejection == Rejection::none, "a task in a ready queue was not waiting");
  grant_lease(*task);
  // Indexing an event is cheapest while its commit is in memory.
  if (attempt->workflow) histories.get_history(task->state());
  return attempt;
}

std::unique_ptr<schema::AttemptT> Attempts::prepare_attempt(const Task& task, bool is_workflow) const {
  std::unique_ptr<schema::AttemptT> attempt = make_attempt(log, task, time.now);
  if (!is_workflow) return attempt;
  attempt->workflow =
      std::make_unique<schema::WorkflowPageT>(histories.get_history(task.state).read_tail(log));
  attempt->workflow->now = time.now;
  return attempt;
}

void Attempts::grant_lease(const ActiveTask& task) const {
  const schema::Event& attempted = read_event(log, task.id(), task.state().attempted);
  Lease lease{.token = recover_attempt_token(task.id(), attempted, settings.keyring->token_keys()),
              .token_digest = attempted.token_digest(),
              .incarnation = attempted.incarnation(),
              .duration = attempted.lease_ms(),
              .counted_until = attempted.counted_until(),
              .claim = compute_claim_key(task.task().domain(), to_view(attempted.worker()),
                                         to_view(attempted.claim_id())),
              .started_at = time.steady - std::max<Millis>(0, time.now - attempted.at()),
              .expires_at = time.steady + attempted.lease_ms()};
  if (task.spec().timeout_ms())
    lease.times_out_at = lease.started_at + std::min(task.spec().timeout_ms(), timestamp_max);
  if (!task.state().long_running) lease.long_running_at = lease.started_at + long_running_after_ms;
  if (get_commit_number(task.state().attempted) > log.last_inherited()) {
    lease.last_contact_at = time.steady;
  } else if (lease.incarnation && lease.incarnation != settings.incarnation) {
    for (Millis* deadline : {&lease.times_out_at, &lease.long_running_at}) {
      if (*deadline <= time.steady) *deadline = time.steady + orphan_grace_ms;
    }
  }
  leases.put(task.id(), lease);
}

void Attempts::renew_lease(TaskId task) const {
  Lease lease = leases.find(task).value();
  lease.last_contact_at = time.steady;
  lease.expires_at = time.steady + lease.duration;
  leases.put(task, lease);
}

void Attempts::renew_all_leases() const {
  for (const auto& [deadline, id] : std::vector(leases.deadlines().begin(), leases.deadlines().end())) {
    Lease lease = leases.find(id).value();
    lease.expires_at = time.steady + lease.duration;
    leases.put(id, lease);
  }
}

std::vector<std::unique_ptr<schema::AttemptT>> Attempts::repeat_claim(std::uint64_t claim_key) const {
  std::vector<std::unique_ptr<schema::AttemptT>> attempts;
  for (const TaskId id : leases.list_claimed_by(claim_key)) {
    const Task& task = tasks.activate_existing(id).task();
    attempts.push_back(prepare_attempt(task, task.state.is_workflow));
    attempts.back()->token = leases.find(id).value().token;
    renew_lease(id);
  }
  return attempts;
}

void Attempts::complete_attempt(ActiveTask& task, command::CompleteAttempt outcome,
                                std::string_view by) const {
  const CommitLog::Step step(log);
  WAYBILL_ASSERT(task.queue, "a running task has no dispatch queue");
  DispatchQueue& queue = *task.queue;
  if (const schema::RateT* rate = queue.get_rate(); rate && outcome.reported)
    queue.starts.shorten_slot(leases.find(task.id()).value().counted_until,
                              add_saturating(time.now, rate->per_ms));
  if (task.state().resubmit_requested) outcome.successor = log.allocate_task_id(time.now);
  // A report from a user's own delivery service says nothing about the partner's url.
  if (queue.partner && leases.find(task.id()).value().incarnation) apply_delivery_outcome(task, outcome);
  // No partner is paused or held for such a job, so every failure must use a retry.
  if (task.spec().posts_mdn()) outcome.cause = FailureCause::document;
  lifecycle.execute(task, std::move(outcome), by);
}

void Attempts::apply_delivery_outcome(const ActiveTask& task, command::CompleteAttempt& outcome) const {
  const TaskState& state = task.state();
  PartnerState& partner = *task.queue->partner;
  const bool has_succeeded =
      outcome.result == ReportStatus::success || outcome.result == ReportStatus::suspend;
  if (outcome.result == ReportStatus::fail) {
    // An attempt fails without a report only by its timeout.
    outcome.cause = outcome.reported ? get_effective_cause(outcome.cause, has_stale_session(log, state))
                                     : FailureCause::unavailable;
  }
  if (partner.drain_cursor && !is_repeated_in_drain(outcome.cause))
    ++(has_succeeded ? partner.drain_succeeded : partner.drain_failed);
  if (!has_succeeded && outcome.result != ReportStatus::fail) return;

  const DeliveryDecision decision =
      decide_delivery_outcome(partner.entity, partner.breaker,
                              {.cause = outcome.cause,
                               .task = task.id(),
                               .retry_after_ms = outcome.retry_after_ms,
                               .is_current_url = state.attempted >= partner.url_changed_at,
                               .now = time.now,
                               .journal_end = log.end(),
                               .previous_outcome = state.outcome});
  partner.breaker = decision.breaker.state;
  if (decision.command) partner_changes.execute(*task.queue, *decision.command);
  if (decision.breaker.command) partner_changes.execute(*task.queue, *decision.breaker.command);
  outcome.is_retry_exempt = decision.breaker.is_retry_exempt;
  if (decision.breaker.needs_backoff)
    outcome.retry_after_ms =
        std::max(outcome.retry_after_ms, compute_retry_wait(task.task().retry(), state.retries + 1));
}

Rejection Attempts::interrupt_task(ActiveTask& task, Command command, std::string_view by) const {
  const Rejection rejection = lifecycle.execute(task, std::move(command), by);
  if (rejection == Rejection::none) stop_local_executor(task.id(), StopReason::interrupt);
  return rejection;
}

void Attempts::stop_local_executor(TaskId task, StopReason reason) const {
  const std::optional<Lease> lease = leases.find(task);
  if (lease && lease->incarnation == settings.incarnation) log.defer_stop({task, lease->token, reason});
}

void Attempts::terminate_attempt(ActiveTask& task, ReportStatus result, std::string message) const {
  stop_local_executor(task.id(), StopReason::abandon);
  const Lease lease = leases.find(task.id()).value();
  // An executor that has only timed out is still running.
  const Millis run_time = result == ReportStatus::fail && lease.last_contact_at
                              ? time.steady - lease.started_at
                              : compute_confirmed_run_time(task.state(), lease);
  complete_attempt(task, {.result = result, .message = std::move(message), .transport_time_ms = run_time},
                   by_server);
}

Millis Attempts::compute_confirmed_run_time(const TaskState& task, const Lease& lease) const {
  if (lease.last_contact_at) return *lease.last_contact_at - lease.started_at;
  const Timestamp started_at = read_event(log, task.id, task.attempted).at();
  Timestamp running_at = task.progressed ? read_event(log, task.id, task.progressed).at() : started_at;
  if (task.last_log_chunk > task.attempted) {
    if (const CommitPtr commit = log.read_stored_commit(get_commit_number(task.last_log_chunk)))
      running_at = std::max(running_at, commit->header().at());
  }
  // A server's own executor runs for as long as that server writes commits.
  if (const CommitPtr head = lease.incarnation ? log.read_stored_commit(log.last_inherited()) : nullptr;
      head && head->header().writer() == lease.incarnation)
    running_at = std::max(running_at, head->header().at());
  return std::max<Millis>(0, running_at - started_at);
}

void Attempts::handle_due_leases(std::size_t count_max) const {
  const auto& deadlines = leases.deadlines();
  for (; count_max && !deadlines.empty() && deadlines.begin()->first <= time.steady; --count_max)
    handle_lease_deadline(deadlines.begin()->second);
}

void Attempts::handle_lease_deadline(TaskId id) const {
  ActiveTask& task = tasks.activate_existing(id);
  Lease lease = leases.find(id).value();
  if (lease.deadline() == lease.times_out_at) {
    terminate_attempt(task, ReportStatus::fail,
                      fmt::format("timed out after {} ms", task.spec().timeout_ms()));
  } else if (lease.deadline() == lease.expires_at) {
    const std::string_view worker = to_view(read_event(log, id, task.state().attempted).worker());
    terminate_attempt(
        task, ReportStatus::aborted,
        fmt::format("lease expired: no report from worker {} within lease_ms={}", worker, lease.duration));
  } else {
    lease.long_running_at = never;
    leases.put(id, lease);
    lifecycle.execute(task, command::MarkLongRunning{});
  }
}

void Attempts::abort_orphans(const schema::AbortOrphansT& request) const {
  for (const auto& [deadline, id] : std::vector(leases.deadlines().begin(), leases.deadlines().end())) {
    const std::uint64_t incarnation = leases.find(id).value().incarnation;
    if (!incarnation || incarnation == request.incarnation) continue;
    ActiveTask& task = tasks.activate_existing(id);
    const std::string node(to_view(read_event(log, id, task.state().attempted).node()));
    if (request.node.empty() || node == request.node)
      terminate_attempt(task, ReportStatus::aborted,
                        fmt::format("node {} stopped while it ran this attempt", node));
  }
}

}  // namespace waybill
