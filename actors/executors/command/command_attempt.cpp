#include "actors/executors/command/command_attempt.hpp"

#include <algorithm>
#include <cstring>
#include <system_error>

#include <sys/wait.h>

#include <fmt/core.h>

#include "actors/executors/attempt_report.hpp"
#include "actors/executors/output_json.hpp"

namespace waybill {

void CommandAttempt::run(const ServiceSettings& settings, std::vector<std::string> environment,
                         const ReportSink& sink) {
  environment.push_back("WAYBILL_TASK=" + format_id(attempt_.task));
  environment.push_back("WAYBILL_ATTEMPT=" + std::to_string(attempt_.attempt));
  environment.push_back("WAYBILL_DOMAIN=" + attempt_.domain);
  if (!attempt_.message_type.empty()) environment.push_back("WAYBILL_MESSAGE_TYPE=" + attempt_.message_type);
  if (!attempt_.traceparent.empty()) environment.push_back("TRACEPARENT=" + attempt_.traceparent);
  if (!attempt_.tracestate.empty()) environment.push_back("TRACESTATE=" + attempt_.tracestate);
  schema::ReportT report = make_attempt_report(get_attempt_key(attempt_), schema::ReportStatus::fail);
  const Millis start_time = system_clock().steady();
  try {
    process_.launch(settings.command, environment, extract_input(attempt_), settings.kill_grace_ms);
    monitor_process(sink);
    set_outcome(settings.command.front(), report);
  } catch (const std::system_error& error) {
    report.message = error.what();
  }
  report.transport_time_ms = system_clock().steady() - start_time;
  sink(make_reports(std::move(report)));
}

void CommandAttempt::stop(StopReason reason) {
  if (reason == StopReason::interrupt) return process_.interrupt();
  is_abandoned_ = true;
  process_.kill();
}

void CommandAttempt::monitor_process(const ReportSink& sink) {
  // A command that exits within `first_report_delay_ms` sends only one report.
  constexpr Millis first_report_delay_ms = 100;
  constexpr Millis report_interval_ms = 1000;
  const Process::Listener listener{
      .output = [&](std::string_view bytes) { append_output(bytes); },
      .log = [&](std::string_view bytes) { progress_parser_.read(bytes, log_); }};
  const Clock& clock = system_clock();
  Millis next_report_time = clock.steady() + first_report_delay_ms;
  const auto has_pending_update = [&] {
    return process_.id() && (!is_process_id_reported_ || progress_parser_.latest || !log_.empty());
  };
  while (process_.poll_output(
      listener, has_pending_update() ? std::max<Millis>(0, next_report_time - clock.steady()) : -1)) {
    if (!has_pending_update() || clock.steady() < next_report_time) continue;
    sink(make_reports(make_attempt_report(get_attempt_key(attempt_), schema::ReportStatus::progress)));
    next_report_time = clock.steady() + report_interval_ms;
  }
  progress_parser_.finish(log_);
}

void CommandAttempt::append_output(std::string_view bytes) {
  if (output_.size() <= limits::value_bytes_max) output_ += bytes;
  if (output_.size() > limits::value_bytes_max) process_.kill();
}

void CommandAttempt::set_outcome(const std::string& program, schema::ReportT& report) {
  using enum schema::ReportStatus;
  const auto [kind, code, signalled, drain_timed_out] = process_.outcome();
  if (drain_timed_out) {
    log_.append(fmt::format(
        "waybill: killed background processes that still had stdout or stderr open {} ms after {} exited\n",
        supervisor::output_drain_timeout_ms, program));
  }
  if (kind == supervisor::StatusMessage::not_started) {
    // A temporary resource shortage is retryable.
    const bool is_transient =
        code == EAGAIN || code == ENOMEM || code == EMFILE || code == ENFILE || code == ETXTBSY;
    report.status = is_transient ? fail : not_started;
    report.message = fmt::format("cannot launch {}: {}", program, std::generic_category().message(code));
    return;
  }

  if (code == 0 && output_.size() <= limits::value_bytes_max) output_ = to_json_value(output_);
  if (output_.size() > limits::value_bytes_max) {
    report.retry = false;
    report.message = fmt::format("{} wrote over {} MiB of output; have it write a file, and print the path",
                                 program, limits::value_bytes_max / limits::mib);
  } else if (code == 0) {
    report.status = success;
    report.output = std::move(output_);
  } else {
    if (signalled) report.status = is_abandoned_ ? aborted : interrupted;
    report.message = WIFEXITED(code) ? fmt::format("{} exited with status {}", program, WEXITSTATUS(code))
                                     : fmt::format("{} was ended by signal {} ({})", program, WTERMSIG(code),
                                                   strsignal(WTERMSIG(code)));
    if (const std::string line = progress_parser_.last_line.get_last_line();
        report.status == fail && !line.empty())
      report.message += ": " + line;
  }
}

std::vector<schema::ReportT> CommandAttempt::make_reports(schema::ReportT report) {
  report.progress = std::move(progress_parser_.latest);
  if (!std::exchange(is_process_id_reported_, true)) report.process_id = process_.id();
  return log_.drain_to_reports(std::move(report));
}

}  // namespace waybill
