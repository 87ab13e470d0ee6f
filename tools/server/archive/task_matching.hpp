// Applies a TaskFilter to a task that has no row in the views.
#pragma once

#include <absl/functional/function_ref.h>

#include "events/commit/frame_source.hpp"
#include "projections/task_status/task_filter.hpp"

namespace waybill::archive {

/// Tests the fields that never change. `created` is a Created event. `has_matched` tells whether an earlier
/// task passed this test, since a document without an id includes its task's successors.
bool matches_creation(const TaskFilter& filter, const schema::Event& created,
                      absl::FunctionRef<bool(TaskId)> has_matched);
/// Tests the other fields.
bool matches_state(const TaskFilter& filter, FrameSource& frames, const TaskState& task);

}  // namespace waybill::archive
