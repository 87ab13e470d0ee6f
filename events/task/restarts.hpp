// The rules for which other tasks a restart restarts.
#pragma once

#include "events/task/commands.hpp"
#include "events/task/lookup.hpp"

namespace waybill {

/// The restart for a FAILED task whose `failed_by` is no longer failed. Nothing for any other task.
std::optional<command::Restart> decide_obsolete_failure(const TaskLookup& tasks, const TaskState& task);

/// The restarts for the steps of an agent that begins a new run, in the order of the steps. It continues from
/// the first step that is not DONE, or from the start if all are.
std::vector<std::pair<TaskId, command::Restart>> decide_step_restarts(const TaskLookup& tasks,
                                                                      const TaskIndexLookup& index,
                                                                      TaskId agent);

/// For a repeated submission of `child`. A restarted parent relies on the child again, so this returns the
/// child, or its successor, if that failed in an earlier run. Otherwise 0.
TaskId find_child_to_restart(const TaskLookup& tasks, const Task& child);

/// A step runs under its agent's mediation key. So this returns the agent, to be restarted first, if it has a
/// key and failed through `step`. Otherwise 0.
TaskId find_agent_to_restart_first(const TaskLookup& tasks, const Task& step);

/// Sets which checkpoints `restart` discards, unless it names a step: all of a DONE workflow, and otherwise
/// those from the step that failed it.
void select_discarded_steps(FrameSource& frames, const TaskState& task, command::Restart& restart);

/// Returns 0 unless `task` is an agent that could not run all of its steps again.
TaskId find_erased_step(const TaskLookup& tasks, const TaskIndexLookup& index, const Task& task);

}  // namespace waybill
