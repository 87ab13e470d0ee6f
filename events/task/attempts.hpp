// What an executor is given for an attempt, and what its reports mean.
#pragma once

#include "events/task/attempt_token.hpp"
#include "events/task/task.hpp"
#include "schemas/request_generated.h"

namespace waybill {

/// For the attempt in progress, or the one that starts at `now`. The caller sets its `token`.
std::unique_ptr<schema::AttemptT> make_attempt(FrameSource& frames, const Task& task, Timestamp now);

/// Whether `report` has already ended an attempt of the task, so that it is acknowledged again.
bool is_repeated_report(FrameSource& frames, const TaskState& task, const schema::ReportT& report,
                        TokenKeys token_keys);

/// Whether `progress` differs from the task's latest.
bool is_new_progress(FrameSource& frames, const TaskState& task, const schema::ProgressT& progress);

/// The chunk that appends `text` to the task's log, after `skipped_bytes` that are not stored. A `process_id`
/// of 0 keeps the attempt's.
schema::LogChunkT make_log_chunk(FrameSource& frames, const TaskState& task, std::string_view text,
                                 std::uint64_t skipped_bytes, std::uint32_t process_id);

}  // namespace waybill
