// Reads from the journal what a task's state only points to.
#pragma once

#include <string>
#include <vector>

#include "events/commit/frame_source.hpp"
#include "events/task/state.hpp"
#include "schemas/request_generated.h"

namespace waybill {

/// An input or output of more than `value_bytes_max` is omitted; its size is still set.
schema::TaskDetailT describe_task(FrameSource& frames, const TaskState& task, std::size_t value_bytes_max);

/// The task's Event buffers, oldest first.
std::vector<std::string> read_history(FrameSource& frames, const TaskState& task);

struct AttemptLog {
  /// Of the attempt's Attempted.
  std::uint32_t attempt_seq = 0;
  /// Where bytes are omitted, a line gives their count.
  std::string text;
};

struct TaskLog {
  /// Where bytes are omitted, a line gives their count.
  std::string text;
  /// Pass this as `from` to continue.
  std::uint64_t end = 0;
};

/// The log from byte `from`. Only its head and its tail are kept.
TaskLog read_log(FrameSource& frames, const TaskState& task, std::uint64_t from = 0);
/// The same log, split by attempt, oldest first. An attempt without text has no entry.
std::vector<AttemptLog> read_attempt_logs(FrameSource& frames, const TaskState& task);

}  // namespace waybill
