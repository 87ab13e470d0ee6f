// Builds the reports that executors and the worker loop send.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "events/commit/ids.hpp"
#include "schemas/request_generated.h"

namespace waybill {

/// The task and the attempt's token. An expired attempt may still be running when the task's next one starts.
using AttemptKey = std::pair<TaskId, std::uint64_t>;

inline AttemptKey get_attempt_key(const schema::AttemptT& attempt) { return {attempt.task, attempt.token}; }

inline schema::ReportT make_attempt_report(AttemptKey attempt, schema::ReportStatus status,
                                           std::string message = {}) {
  schema::ReportT report;
  report.task = attempt.first;
  report.token = attempt.second;
  report.status = status;
  report.message = std::move(message);
  return report;
}

}  // namespace waybill
