// The command-line options for a new task's settings.
#pragma once

#include "events/support/json/writer.hpp"
#include "tools/cli/command.hpp"

namespace waybill::cli {

/// Declares all of them except the idempotency key.
void declare_task_options(Command& command);
/// Writes the options that are set, as members of an open JSON object.
void write_task_options(JsonWriter& json, const Arguments& arguments);

/// The subset of the task options that sets `retry`.
void declare_retry_options(Command& command);
void write_retry_options(JsonWriter& json, const Arguments& arguments);

}  // namespace waybill::cli
