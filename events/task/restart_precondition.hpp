// The condition that keeps a repeated request from restarting a task twice.
#pragma once

#include <optional>

#include <fmt/format.h>

#include "events/support/request_error.hpp"
#include "events/task/task.hpp"

namespace waybill {

/// Returns an error if `task` has changed after `ended_by`. 0 is no condition.
inline std::optional<RequestError> find_restart_precondition_error(const TaskState& task,
                                                                   Timestamp ended_by) {
  if (!ended_by || task.updated_at <= ended_by) return std::nullopt;
  return RequestError(ErrorKind::precondition_failed, "precondition_failed",
                      fmt::format("task {} has changed, at {}, so it was not restarted", format_id(task.id),
                                  format_time(task.updated_at)));
}

}  // namespace waybill
