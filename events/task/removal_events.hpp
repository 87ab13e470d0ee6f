// The events of removed tasks. A Removal frame holds many of them, in a few bytes each.
#pragma once

#include <absl/functional/function_ref.h>

#include "events/task/task.hpp"

namespace waybill {

void add_to_removal(schema::RemovalT& removal, const Task& task);

/// Visits `frame` if it is an event, and the events of a Removal as if they were frames. Those have no
/// `previous`, and their positions are distinct and within the Removal.
void for_each_event(const Frame& frame, absl::FunctionRef<void(const Frame&)> visit);

}  // namespace waybill
