// The callback through which metrics receive events.
#pragma once

#include <functional>

#include "events/commit/commit.hpp"
#include "events/task/state.hpp"

namespace waybill {

/// Receives an event, its commit, and the task's state before the event.
using EventObserver = std::function<void(const Commit&, const schema::Event&, const TaskState& before)>;

}  // namespace waybill
