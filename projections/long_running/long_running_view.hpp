// The long-running view: which tasks are long-running, their run state, and whether an attempt was aborted.
//
// It needs no table of its own. The state store includes a task's LongRunningState in its TaskGroup and
// indexes tasks by group, so a list or count with `long_running=true` reads only the matching groups.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "events/support/database.hpp"
#include "events/task/state.hpp"

namespace waybill {

struct LongRunningState {
  RunState run_state = RunState::QUEUED;
  /// Whether the task is in the view. The rules in events/task/ decide it, and every event repeats it.
  bool long_running = false;
  /// Stays set after a retry or a restart.
  bool was_aborted = false;
};

/// Returns a task's state after `event`. `was_aborted` is the value before it.
LongRunningState fold_long_running_state(const schema::Event& event, bool was_aborted);

/// The query parameters `run_state`, `long_running` and `was_aborted`. An empty one matches every task.
struct LongRunningFilter {
  std::span<const RunState> run_states;
  std::optional<bool> long_running, was_aborted;

  bool matches(const LongRunningState& state) const;
};

std::optional<RunState> parse_run_state(std::string_view name);

/// Creates the SQL view `long_running_tasks`, for the sqlite3 shell, on top of the SQL view `task_status`.
void create_long_running_view(Database& database);

}  // namespace waybill
