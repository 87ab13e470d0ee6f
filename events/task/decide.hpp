// The task's state machine: a command becomes at most one event, or a rejection. It has no effects.
#pragma once

#include "events/task/commands.hpp"
#include "events/task/rejection.hpp"
#include "events/task/task.hpp"

namespace waybill {

/// Fills in `event`, which must be blank, unless the command is rejected or changes nothing. Its `seq` is
/// then still 0. For Create, `task` is blank too, and the spec is moved into the event.
Rejection decide(const Task& task, Command& command, const CommandContext& context, schema::EventT& event);

/// The status that a waiting task should have.
Status get_reconciled_status(Status current, bool held, bool queued);

}  // namespace waybill
