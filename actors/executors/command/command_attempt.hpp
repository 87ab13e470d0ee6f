// Runs one attempt of a job as a process, from launch to the final report.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "actors/executors/command/process.hpp"
#include "actors/executors/command/progress_parser.hpp"
#include "actors/executors/executor.hpp"
#include "actors/executors/log_buffer.hpp"
#include "actors/settings.hpp"

namespace waybill {

class CommandAttempt {
 public:
  explicit CommandAttempt(schema::AttemptT attempt) : attempt_(std::move(attempt)) {}

  /// Blocks until all of the attempt's processes have exited and the final report is sent.
  void run(const ServiceSettings& settings, std::vector<std::string> environment, const ReportSink& sink);
  /// May be called from any thread, at any time.
  void stop(StopReason reason);

 private:
  void monitor_process(const ReportSink& sink);
  void append_output(std::string_view bytes);
  void set_outcome(const std::string& program, schema::ReportT& report);
  std::vector<schema::ReportT> make_reports(schema::ReportT report);

  schema::AttemptT attempt_;
  Process process_;
  std::atomic<bool> is_abandoned_ = false;
  std::string output_;
  LogBuffer log_;
  ProgressParser progress_parser_;
  bool is_process_id_reported_ = false;
};

}  // namespace waybill
