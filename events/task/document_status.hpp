// The status of a document, aggregated from its tasks.
#pragma once

#include <algorithm>
#include <span>

#include "events/task/state.hpp"

namespace waybill {

/// DONE if all its tasks are, FAILED if one has ended otherwise, and else PENDING. A resubmitted task is
/// represented by its successor.
inline Status get_document_status(std::span<const TaskState> tasks) {
  if (std::ranges::any_of(tasks, [](const TaskState& task) { return has_failed(task); }))
    return Status::FAILED;
  return std::ranges::all_of(tasks, is_final, &TaskState::status) ? Status::DONE : Status::PENDING;
}

}  // namespace waybill
