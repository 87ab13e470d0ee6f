#include "tools/clients/cpp/handler_executor.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include <fmt/core.h>

#include "actors/executors/attempt_report.hpp"
#include "actors/executors/log_buffer.hpp"
#include "actors/executors/output_json.hpp"
#include "events/support/mailbox.hpp"
#include "events/support/text.hpp"

namespace waybill {
namespace {

using schema::ReportStatus;

/// Shared by an executor and its attempts. `mutex` guards all of them, and orders their reports.
struct SharedHandlerState {
  std::mutex mutex;
  std::condition_variable stopped;
  /// The attempts that have unreported progress or log lines.
  Mailbox<AttemptKey> updated_attempts;
};

class HandlerAttempt final : public ClaimedAttempt {
 public:
  HandlerAttempt(schema::AttemptT claimed, SharedHandlerState& shared_state) : shared_state_(shared_state) {
    key = get_attempt_key(claimed);
    history = std::move(claimed.workflow);
    task = format_id(claimed.task);
    service = std::move(claimed.service);
    domain = std::move(claimed.domain);
    message_type = std::move(claimed.message_type);
    input = extract_input(claimed);
    number = static_cast<int>(claimed.attempt);
    for (const auto& attribute : claimed.attributes) attributes.emplace(attribute->name, attribute->value);
    traceparent = std::move(claimed.traceparent);
    tracestate = std::move(claimed.tracestate);
  }

  bool should_stop() const override { return interrupted || abandoned; }

  void sleep(std::chrono::milliseconds duration) override {
    // A longer duration would overflow the clock's nanosecond count.
    constexpr std::chrono::milliseconds duration_max = std::chrono::years(100);
    std::unique_lock lock(shared_state_.mutex);
    shared_state_.stopped.wait_for(lock, std::min(duration, duration_max), [&] { return should_stop(); });
    throw_if_stopped();
  }

  void progress(std::int64_t done, std::optional<std::int64_t> total) override {
    if (done < 0 || total.value_or(0) < 0) throw std::invalid_argument("progress must not be negative");
    const std::lock_guard lock(shared_state_.mutex);
    schedule_update();
    progress_ = std::make_unique<schema::ProgressT>();
    progress_->done = done;
    if (total) progress_->total = *total;
  }

  void log(std::string_view line) override {
    const std::lock_guard lock(shared_state_.mutex);
    schedule_update();
    log_.append(line);
    if (!line.ends_with('\n')) log_.append("\n");
  }

  schema::ReportT call_handler(const Handler& handler) {
    schema::ReportT report = make_attempt_report(key, ReportStatus::fail);
    const Millis start_time = system_clock().steady();
    try {
      report.output = validate_output(handler(*this));
      report.status = is_suspended ? ReportStatus::suspend : ReportStatus::success;
    } catch (const Interrupted&) {
      report.status = abandoned ? ReportStatus::aborted : ReportStatus::interrupted;
    } catch (const std::exception& error) {
      report.message = to_valid_utf8(error.what(), limits::message_bytes_max);
      report.retry = !dynamic_cast<const PermanentFailure*>(&error);
    } catch (...) {
      report.message = "the handler threw an exception that is not a std::exception";
    }
    if (!failed_step.empty()) {
      report.workflow = std::make_unique<schema::WorkflowReportT>();
      report.workflow->failed_step = failed_step;
    }
    report.transport_time_ms = system_clock().steady() - start_time;
    return report;
  }

  bool has_pending_update() const { return progress_ || !log_.empty(); }

  std::vector<schema::ReportT> make_reports(schema::ReportT report) {
    report.progress = std::move(progress_);
    return log_.drain_to_reports(std::move(report));
  }

  bool has_started = false;
  std::atomic<bool> interrupted = false;

 private:
  static std::string validate_output(const std::string& text) {
    std::string output = text.empty() ? text : to_json_value(text);
    if (output.size() <= limits::value_bytes_max) return output;
    throw PermanentFailure(
        fmt::format("the handler returned over {} MiB; have it write a file, and return the path",
                    limits::value_bytes_max / limits::mib));
  }

  /// Call before an update is buffered.
  void schedule_update() {
    if (!has_pending_update()) shared_state_.updated_attempts.post(AttemptKey(key));
  }

  SharedHandlerState& shared_state_;
  LogBuffer log_;
  std::unique_ptr<schema::ProgressT> progress_;
};

class HandlerExecutor final : public Executor {
 public:
  HandlerExecutor(Handler handler, bool runs_workflows)
      : handler_(std::move(handler)), runs_workflows_(runs_workflows) {}

  ~HandlerExecutor() override {
    const std::lock_guard lock(shared_state_.mutex);
    is_closing_ = true;
    for (auto& [key, attempt] : attempts_) attempt.abandoned = true;
    shared_state_.stopped.notify_all();
    shared_state_.updated_attempts.close();
    queued_attempts_.close();
  }

  void start_threads(unsigned concurrency) {
    threads_.emplace_back([this] { report_updates(); });
    while (threads_.size() <= concurrency) threads_.emplace_back([this] { run_worker_thread(); });
  }

  bool runs_workflows() const override { return runs_workflows_; }
  void set_report_sink(ReportSink sink) override { sink_ = std::move(sink); }

  void start(std::vector<Assignment> assignments) override {
    const std::lock_guard lock(shared_state_.mutex);
    for (Assignment& assignment : assignments) {
      const AttemptKey key = get_attempt_key(assignment.attempt);
      attempts_.try_emplace(key, std::move(assignment.attempt), shared_state_);
      queued_attempts_.post(AttemptKey(key));
    }
  }

  void stop(TaskId task, std::uint64_t token, StopReason reason) override {
    const std::lock_guard lock(shared_state_.mutex);
    const auto found = attempts_.find({task, token});
    if (found == attempts_.end()) return;
    HandlerAttempt& attempt = found->second;
    (reason == StopReason::interrupt ? attempt.interrupted : attempt.abandoned) = true;
    if (attempt.has_started) return shared_state_.stopped.notify_all();
    sink_(attempt.make_reports(make_attempt_report(found->first, ReportStatus::returned)));
    attempts_.erase(found);
  }

 private:
  void run_worker_thread() {
    while (const std::optional<AttemptKey> key = queued_attempts_.pop()) {
      std::unique_lock lock(shared_state_.mutex);
      const auto next = attempts_.find(*key);
      if (is_closing_ || next == attempts_.end()) continue;
      next->second.has_started = true;
      lock.unlock();
      schema::ReportT outcome = next->second.call_handler(handler_);
      lock.lock();
      if (!is_closing_) sink_(next->second.make_reports(std::move(outcome)));
      attempts_.erase(next);
    }
  }

  void report_updates() {
    constexpr std::chrono::milliseconds report_interval{250};
    do {
      const std::vector<AttemptKey> keys = shared_state_.updated_attempts.pop_all();
      const std::lock_guard lock(shared_state_.mutex);
      for (const AttemptKey& key : keys) {
        const auto found = attempts_.find(key);
        if (is_closing_ || found == attempts_.end()) continue;
        sink_(found->second.make_reports(make_attempt_report(key, ReportStatus::progress)));
      }
    } while (!shared_state_.updated_attempts.wait_for_close(report_interval));
  }

  const Handler handler_;
  const bool runs_workflows_;
  ReportSink sink_;
  SharedHandlerState shared_state_;
  bool is_closing_ = false;
  std::map<AttemptKey, HandlerAttempt> attempts_;
  Mailbox<AttemptKey> queued_attempts_;
  /// Declared last, so that the threads are joined before the other members are destroyed.
  std::vector<std::jthread> threads_;
};

}  // namespace

std::unique_ptr<Executor> make_handler_executor(Handler handler, unsigned concurrency, bool runs_workflows) {
  if (!handler) throw std::invalid_argument("the handler is empty");
  if (concurrency == 0) throw std::invalid_argument("concurrency must be 1 or more");
  auto executor = std::make_unique<HandlerExecutor>(std::move(handler), runs_workflows);
  executor->start_threads(concurrency);
  return executor;
}

}  // namespace waybill
