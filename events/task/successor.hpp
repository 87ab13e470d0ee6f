// What the successor of a resubmitted task inherits.
#pragma once

#include "events/task/commands.hpp"
#include "events/task/task.hpp"

namespace waybill {

/// `task` has just been resubmitted. `before` is its state before that event.
command::Create make_successor(FrameSource& frames, const Task& task, const TaskState& before);

}  // namespace waybill
