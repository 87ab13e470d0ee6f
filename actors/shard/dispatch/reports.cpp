#include "actors/shard/dispatch/reports.hpp"

#include <ranges>

#include <absl/container/inlined_vector.h>

#include "events/support/limits.hpp"
#include "events/support/text.hpp"
#include "events/task/attempts.hpp"

namespace waybill {
namespace {

/// Once a reply's workflow entries reach this size, its later pages are empty and have `has_more`.
constexpr std::size_t reply_page_bytes_max = 8 << 20;
constexpr std::size_t prefetched_report_count = 16;

}  // namespace

Reply Reports::handle_request(const Request& request, const schema::ReportsT& body) const {
  Reply reply;
  reply.results.reserve(body.reports.size());
  std::size_t page_bytes_left = reply_page_bytes_max;
  for (const auto group : body.reports | std::views::chunk(prefetched_report_count)) {
    prefetch_tasks(group);
    for (const auto& report : group) {
      reply.results.push_back(std::make_unique<schema::ReportResultT>(
          handle_report(request, body.incarnation, *report, page_bytes_left)));
      // Passivating a task is cheapest while it is in the CPU cache.
      tasks.passivate_idle_tasks();
    }
  }
  return reply;
}

void Reports::prefetch_tasks(std::span<const std::unique_ptr<schema::ReportT>> reports) const {
  absl::InlinedVector<TaskId, prefetched_report_count> ids;
  for (const auto& report : reports) {
    leases.prefetch_lease(ids.emplace_back(report->task));
    if (report->workflow) workflows.histories.prefetch_history(report->task);
  }
  tasks.prefetch_tasks(ids);
}

schema::ReportResultT Reports::handle_report(const Request& request, std::uint64_t incarnation,
                                             const schema::ReportT& report,
                                             std::size_t& page_bytes_left) const {
  schema::ReportResultT result;
  result.task = report.task;
  const bool is_suspend = report.status == schema::ReportStatus::suspend;
  ActiveTask* task = tasks.activate_in_domain(request.domain, report.task);
  const std::optional<Lease> lease = task ? leases.find(report.task) : std::nullopt;
  // The digest verifies a token that derives from a secret that this node no longer has.
  const bool is_token_valid =
      lease && (lease->token == report.token ||
                lease->token_digest == compute_token_digest(report.task, report.token));
  if (!is_token_valid || lease->incarnation != incarnation) {
    const bool is_repeat =
        task && is_repeated_report(log, task->state(), report, settings.keyring->token_keys());
    result.ok = is_repeat;
    result.code = is_repeat ? "" : "stale_attempt";
    result.is_suspended = is_repeat && is_suspend;
    return result;
  }

  const schema::WorkflowReportT* workflow = report.workflow.get();
  try {
    if (workflow) workflows.store_checkpoints(*task, *workflow, request.by);
  } catch (const RequestError& error) {
    result.code = error.code;
    result.detail = error.what();
    return result;
  }
  result.ok = true;

  append_log(*task, report);
  if (report.progress && is_new_progress(log, task->state(), *report.progress))
    lifecycle.execute(*task, command::Progress{*report.progress}, request.by);
  if (report.status == schema::ReportStatus::progress ||
      (is_suspend && !report.expected_mdn &&
       !(workflow && workflows.can_suspend(task->state(), *workflow)))) {
    attempts.renew_lease(report.task);
    result.interrupt = task->state().interrupt_requested;
    if (workflow && workflow->cursor) {
      result.workflow = std::make_unique<schema::WorkflowPageT>(
          workflows.read_new_entries(task->state(), *workflow->cursor, page_bytes_left));
      page_bytes_left -= std::min(page_bytes_left, get_page_bytes(*result.workflow));
    }
    return result;
  }

  command::CompleteAttempt outcome{
      .result = report.status,
      .reported = true,
      .message = to_valid_utf8(report.message, limits::message_bytes_max),
      .output_at = report.output.empty() ? 0 : log.append_payload(report.output),
      .evidence_at = report.evidence.empty() ? 0 : log.append_payload(report.evidence),
      .transport_time_ms = report.transport_time_ms.value_or(time.steady - lease->started_at),
      .may_retry = report.retry,
      .retry_after_ms = report.retry_after_ms,
      .cause = report.cause};
  if (workflow) workflows.complete_outcome(task->state(), *workflow, outcome);
  mdn_waits.complete_outcome(report, outcome);
  attempts.complete_attempt(*task, std::move(outcome), request.by);
  if (report.expected_mdn) mdn_waits.apply_early_mdn(*task);
  result.is_suspended = is_suspend;
  return result;
}

void Reports::append_log(ActiveTask& task, const schema::ReportT& report) const {
  const auto append = [&](std::string_view text, std::uint64_t skipped_bytes, std::uint32_t process_id) {
    tasks.append_log_chunk(task, make_log_chunk(log, task.state(), text, skipped_bytes, process_id));
  };
  constexpr std::size_t half = limits::log_chunk_bytes_max / 2;
  const std::string_view text = report.log;
  if (text.size() > limits::log_chunk_bytes_max) {
    append(text.substr(0, half), report.log_skipped, report.process_id);
    append(text.substr(text.size() - half), text.size() - 2 * half, 0);
  } else if (!text.empty() || report.process_id) {
    append(text, report.log_skipped, report.process_id);
  }
}

}  // namespace waybill
