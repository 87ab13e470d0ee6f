// The rules between a parent and its children.
#pragma once

#include "events/task/commands.hpp"
#include "events/task/lookup.hpp"

namespace waybill {

/// For a parent whose own work has succeeded and whose children have all ended. It fails if one of them has,
/// unless that was before the parent's current run, or the child is awaited.
command::Join decide_join(const TaskLookup& tasks, const TaskIndexLookup& index, const TaskState& parent);

/// When a parent that only waits for its children becomes long-running.
Timestamp get_long_running_time(FrameSource& frames, const TaskState& parent);

/// For the parent of an awaited child that has ended.
command::Signal make_child_signal(const TaskLookup& tasks, const Task& child);

/// Whether the task belongs to a compensation that is in progress, which the interrupt must not stop.
bool is_compensating(const TaskLookup& tasks, const Task& task);

/// A restart frees a task, and its descendants, from earlier interrupts.
bool has_interrupted_ancestor(const TaskLookup& tasks, const Task& task);

}  // namespace waybill
