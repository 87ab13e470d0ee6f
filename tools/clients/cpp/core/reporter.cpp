#include "tools/clients/cpp/core/reporter.hpp"

#include <algorithm>

#include "events/support/limits.hpp"
#include "events/task/workflow_json.hpp"
#include "tools/clients/cpp/core/report_json.hpp"
#include "tools/server/http/status.hpp"

namespace waybill::client {
namespace {

using schema::ReportStatus;

/// The maximum delay before a stop request or a timeout is detected.
constexpr std::chrono::milliseconds reporter_poll_interval{100};

}  // namespace

Reporter::Reporter(const ConnectionOptions& connection, const WorkerSettings& settings,
                   std::unique_ptr<Executor> executor, const std::atomic<int>& stop_count)
    : settings_(settings), stop_count_(stop_count), api_(connection), executor_(std::move(executor)) {
  executor_->set_report_sink(
      [this](std::vector<schema::ReportT> reports) { enqueue_reports(std::move(reports)); });
  thread_ = std::thread([this] { report_until_finished(); });
}

Reporter::~Reporter() {
  try {
    finish();
  } catch (const std::exception&) {
    // `finish` throws here only if the worker is already unwinding from another error.
  }
}

std::size_t Reporter::count_free_slots() const {
  const std::size_t used_count =
      attempt_deadlines_.size() + outcome_slot_count_ + (claim_ ? claim_->attempt_count_max : 0);
  return settings_.slot_count - std::min(used_count, settings_.slot_count);
}

std::size_t Reporter::wait_for_free_slots() {
  std::unique_lock lock(mutex_);
  slot_freed_.wait_for(lock, reporter_poll_interval, [&] { return count_free_slots() > 0; });
  if (!failure_.empty()) throw std::runtime_error(failure_);
  return count_free_slots();
}

void Reporter::start(std::vector<Assignment> assignments) {
  const Millis now = system_clock().steady();
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [attempt, partner] : assignments) {
      attempt_deadlines_[get_attempt_key(attempt)] =
          attempt.timeout_ms > 0 ? add_saturating(now, attempt.timeout_ms) : INT64_MAX;
    }
  }
  executor_->start(std::move(assignments));
}

void Reporter::return_assignments(const std::vector<Assignment>& assignments) {
  for (const auto& [attempt, partner] : assignments) {
    enqueue_reports({make_attempt_report(get_attempt_key(attempt), ReportStatus::returned)});
  }
}

void Reporter::finish() {
  std::unique_lock lock(mutex_);
  is_finishing_ = true;
  lock.unlock();
  reports_waiting_.notify_one();
  if (thread_.joinable()) thread_.join();
  if (!failure_.empty()) throw std::runtime_error(failure_);
}

void Reporter::enqueue_reports(std::vector<schema::ReportT> reports) {
  constexpr std::size_t outbox_log_bytes_max = 64 * limits::mib;
  const std::lock_guard lock(mutex_);
  for (schema::ReportT& report : reports) {
    if (report.status != ReportStatus::progress) {
      const bool had_slot = attempt_deadlines_.erase({report.task, report.token}) > 0;
      if (had_slot && report.status != ReportStatus::suspend && report.status != ReportStatus::aborted)
        ++outcome_slot_count_;
    } else if (outbox_log_bytes_ > outbox_log_bytes_max) {
      report.log_skipped += report.log.size();
      std::string().swap(report.log);
    }
    // A workflow sends its own `suspend`, since it needs the result.
    if (report.status == ReportStatus::suspend) continue;
    // The server ends an abandoned attempt by timeout or lease expiry. Only its log is still reported.
    if (report.status == ReportStatus::aborted) report.status = ReportStatus::progress;
    outbox_log_bytes_ += report.log.size();
    outbox_.push_back(std::move(report));
  }
  reports_waiting_.notify_one();
  if (count_free_slots() > 0) slot_freed_.notify_one();
}

void Reporter::report_until_finished() {
  std::optional<std::vector<schema::ReportT>> batch;
  Millis last_progress_time = system_clock().steady();
  try {
    for (;;) {
      stop_expired_attempts();
      if (!batch) batch = pop_next_batch();
      const bool sent = !batch || send_reports(*batch, claim_ != nullptr);
      if (sent) {
        batch.reset();
      } else {
        std::this_thread::sleep_for(2 * reporter_poll_interval);
      }
      const std::lock_guard lock(mutex_);
      if (sent || !is_finishing_ || !attempt_deadlines_.empty()) {
        last_progress_time = system_clock().steady();
      } else if (stop_count_ > 1 || system_clock().steady() - last_progress_time > settings_.lease_ms) {
        throw UnreachableError("stopped with outcomes unreported, as " + api_.connection().url +
                               " does not answer");
      }
      if (sent && is_finishing_ && attempt_deadlines_.empty() && outbox_.empty() && !claim_) return;
    }
  } catch (const std::exception& error) {
    const std::lock_guard lock(mutex_);
    failure_ = error.what();
  }
}

std::optional<std::vector<schema::ReportT>> Reporter::pop_next_batch() {
  // Escaping can make a log six times as long, and the body must stay within the server's limit.
  constexpr std::size_t batch_bytes_target = limits::mib;
  // Interrupts arrive in the response to a renewal, so renewals are more frequent than the lease requires.
  const Millis renewal_interval_ms = std::min<Millis>(settings_.lease_ms / 3, 1000);
  std::unique_lock lock(mutex_);
  reports_waiting_.wait_for(
      lock, std::min(reporter_poll_interval, std::chrono::milliseconds(renewal_interval_ms)),
      [&] { return !outbox_.empty() || (is_finishing_ && attempt_deadlines_.empty()); });
  const Millis now = system_clock().steady();
  const bool is_renewal_due = now >= next_renewal_time_;
  if (is_renewal_due) {
    next_renewal_time_ = now + renewal_interval_ms;
    for (const auto& [key, deadline] : attempt_deadlines_) {
      outbox_.push_front(make_attempt_report(key, ReportStatus::progress));
    }
  }
  if (outbox_.empty() && !(claim_ && (is_renewal_due || is_finishing_))) return std::nullopt;
  std::vector<schema::ReportT> batch;
  for (std::size_t bytes = 0;
       !outbox_.empty() && bytes < batch_bytes_target && batch.size() < limits::batch_max;) {
    const schema::ReportT& report = batch.emplace_back(std::move(outbox_.front()));
    outbox_.pop_front();
    outbox_log_bytes_ -= report.log.size();
    bytes += report.log.size() + report.output.size() + report.message.size();
  }
  prepare_claim(batch);
  return batch;
}

void Reporter::prepare_claim(std::span<const schema::ReportT> batch) {
  const std::size_t outcome_count =
      batch.size() - std::ranges::count(batch, ReportStatus::progress, &schema::ReportT::status);
  const std::size_t slot_count = std::min(outcome_count, outcome_slot_count_);
  outcome_slot_count_ -= slot_count;
  if (slot_count > 0 && !claim_ && !is_stopping())
    claim_ = std::make_unique<ClaimIdentity>(generate_random_key(), std::min(slot_count, limits::claim_max));
  if (count_free_slots() > 0) slot_freed_.notify_one();
}

void Reporter::handle_claim_result(const json::SharedValue& response, bool is_last_try) {
  // Such a claim may have started attempts, which only a repeat can get.
  if (response.has_member("claim_error") && !is_last_try &&
      is_server_error(
          http::get_error_kind(static_cast<int>(response["claim_error"]["status"].get_integer()))))
    return;
  std::vector<Assignment> assignments = parse_assignments(response, settings_, api_.connection());
  if (is_stopping()) {
    return_assignments(assignments);
  } else {
    start(std::move(assignments));
  }
  const std::lock_guard lock(mutex_);
  claim_.reset();
  if (count_free_slots() > 0) slot_freed_.notify_one();
}

void Reporter::stop_expired_attempts() {
  const Millis now = system_clock().steady();
  std::vector<AttemptKey> expired_keys;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, deadline] : attempt_deadlines_) {
      if (now >= deadline || stop_count_ > 1) expired_keys.push_back(key);
    }
  }
  for (const auto& [task, token] : expired_keys) executor_->stop(task, token, StopReason::abandon);
}

bool Reporter::send_reports(std::span<const schema::ReportT> reports, bool includes_claim) {
  json::SharedValue response;
  const bool is_last_try = is_stopping();
  try {
    const Millis start_time = system_clock().steady();
    // Enforces attempt timeouts while the server is slow to respond.
    const auto check_deadlines = [&] {
      if (system_clock().steady() - start_time < 1000) return false;
      stop_expired_attempts();
      return stop_count_ > 1;
    };
    const ApiRequest request{
        .method = "POST",
        .path = "/v1/reports",
        .body = serialize_reports(reports, includes_claim ? serialize_claim(settings_, *claim_, 0) : ""),
        .retry_safety = RetrySafety::safe,
        .idle_timeout_ms = std::max<Millis>(settings_.lease_ms / 3, 5000),
        .is_cancelled = check_deadlines};
    response = parse_response_body(api_.send(request).body, workflow_payload_fields);
  } catch (const UnreachableError&) {
    return false;
  } catch (const RequestError& request_error) {
    if (is_retryable(request_error)) return false;
    if (request_error.kind != ErrorKind::invalid_request && request_error.kind != ErrorKind::too_large) throw;
    if (includes_claim && !reports.empty()) return send_reports(reports) && send_reports({}, true);
    if (reports.size() > 1)
      return send_reports(reports.first(reports.size() / 2)) &&
             send_reports(reports.subspan(reports.size() / 2));
    if (!reports.empty()) handle_rejected_report(reports.front(), request_error);
  }
  if (includes_claim) handle_claim_result(response, is_last_try);
  const std::vector<json::SharedValue> results = response["results"].get_items();
  for (std::size_t i = 0; i < std::min(results.size(), reports.size()); ++i) {
    const schema::ReportT& report = reports[i];
    if (!results[i]["ok"].is_true()) {
      executor_->stop(report.task, report.token, StopReason::abandon);
      if (report.status == ReportStatus::progress) continue;
      settings_.warn("the outcome of task " + format_id(report.task) +
                     " was rejected, because the attempt had already ended");
    } else if (results[i]["interrupt"].is_true()) {
      executor_->stop(report.task, report.token, StopReason::interrupt);
    }
  }
  return true;
}

void Reporter::handle_rejected_report(const schema::ReportT& report, const RequestError& request_error) {
  const std::string message = std::string("the server rejected its report: ") + request_error.what();
  settings_.warn("task " + format_id(report.task) + ": " + message);
  if (report.status != ReportStatus::success) return;
  schema::ReportT failure = make_attempt_report({report.task, report.token}, ReportStatus::fail, message);
  failure.retry = false;
  enqueue_reports({std::move(failure)});
}

}  // namespace waybill::client
