// A task's last failure message, and the rule that groups similar messages.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "events/commit/frame_source.hpp"
#include "events/task/state.hpp"

namespace waybill {

using FailureGroupId = std::uint64_t;

/// Replaces each number, id and email address in `message` with `#`.
std::string make_failure_pattern(std::string_view message);
/// Hashes the pattern of `folded_message`, a result of `fold_case`. A change to the result needs a higher
/// `state_store_version`.
FailureGroupId compute_failure_group(std::string_view folded_message);

/// Returns the message of the task's last Failed or Aborted, or nullopt if it has none or is erased.
std::optional<std::string> read_failure_message(FrameSource& frames, const TaskState& task);

}  // namespace waybill
