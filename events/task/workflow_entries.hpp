// Reads what a workflow's events point to.
#pragma once

#include <optional>

#include "events/task/task.hpp"
#include "schemas/commit_generated.h"

namespace waybill {

using WorkflowEntry = schema::WorkflowEntryT;

/// The checkpoint or signal of the event at `position`. Nothing if it has none, or if that is erased.
std::optional<WorkflowEntry> read_stored_entry(FrameSource& frames, TaskId task, Position position);

/// The same, and also the entry of an interrupt or of a child's end.
std::optional<WorkflowEntry> read_entry(FrameSource& frames, TaskId task, Position position);

/// For a suspended task.
schema::SuspensionT read_suspension(FrameSource& frames, const TaskState& task);

/// What an entry counts towards `limits::history_bytes_max`.
inline std::size_t get_entry_bytes(const WorkflowEntry& entry) {
  return entry.name.size() + entry.value.size() + entry.idempotency_key.size() + entry.message.size() +
         entry.cause.size();
}

}  // namespace waybill
