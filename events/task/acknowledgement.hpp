// Which tasks have their acknowledgements tracked, and where that state is stored.
#pragma once

#include <span>

#include "events/edi/tracking.hpp"
#include "events/task/task.hpp"
#include "schemas/entity_generated.h"

namespace waybill {

/// The status with which `task` becomes DONE: AWAITING or READING if its envelopes must be read, or else
/// `none`. Reads only the first chunk of its document.
AcknowledgementStatus get_initial_acknowledgement(FrameSource& frames, const Task& task,
                                                  const schema::AcknowledgementSettingsT& settings);

/// Throws a RequestError if `content` begins an interchange in which no control number can be read.
void check_trackable(std::string_view content);

/// The position of the task's edi::Tracking. 0 if it has none, or if its envelopes have not been read yet.
Position get_tracking_position(FrameSource& frames, const TaskState& task);

/// Null if there is none, or if it is erased or has more than `bytes_max` bytes.
std::unique_ptr<edi::Tracking> read_tracking(FrameSource& frames, const TaskState& task,
                                             std::size_t bytes_max = SIZE_MAX);

/// The worst status among each partner's latest tracked task. `tasks` are oldest first.
AcknowledgementStatus get_document_acknowledgement(FrameSource& frames, std::span<const TaskState> tasks);

}  // namespace waybill
