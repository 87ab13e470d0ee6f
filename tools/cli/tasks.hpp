// Helpers shared by the task commands.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/command.hpp"
#include "tools/cli/output.hpp"

namespace waybill::cli {

std::string make_task_path(const std::string& id);
bool has_ended(const json::SharedValue& task);

/// `3/10`, `3`, or nothing.
std::string format_progress(const json::SharedValue& progress);
/// The service or partner of a task or event.
std::string format_target(const json::SharedValue& task);
/// The event's type-specific fields, as one line.
std::string format_event_detail(const json::SharedValue& event);
/// Prints one row per task, with its output or last message. `indents` has each task's depth in a tree.
void print_task_table(const std::vector<json::SharedValue>& tasks,
                      const std::vector<std::size_t>& indents = {});

/// Waits with a progress bar, prints the tasks, and returns the exit code documented in `waybill wait
/// --help`. A resubmitted task has the outcome of its successor.
int wait_for_tasks(const Arguments& arguments, client::ApiClient& api, const std::vector<std::string>& ids,
                   std::optional<Millis> timeout = std::nullopt);

/// Declares the task filter options.
Command& declare_task_filter(Command& command);
client::Query make_task_filter_query(const Arguments& arguments);

}  // namespace waybill::cli
