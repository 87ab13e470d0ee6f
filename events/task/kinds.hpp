// The rules of the five kinds of task: which are long-running, and what an operator may do to them.
#pragma once

#include "events/task/rejection.hpp"
#include "events/task/task.hpp"
#include "schemas/request_generated.h"

namespace waybill {

/// A task that has been running for this long becomes long-running.
inline constexpr Millis long_running_after_ms = 60'000;

bool starts_long_running(const schema::TaskSpecT& spec, std::int64_t threshold);

/// Each is Rejection::none if the action would be accepted now.
Rejection check_interrupt(const Task& task, bool force = false);
Rejection check_signal(const Task& task);
Rejection check_resubmit(const Task& task);
Rejection check_retry_now(const Task& task);
Rejection check_erase(const Task& task);
Rejection check_restart(const Task& task, bool force);

std::vector<schema::Action> list_allowed_actions(const Task& task);

}  // namespace waybill
