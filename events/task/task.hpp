// A task: its state, and the event that created it.
#pragma once

#include <string>

#include "events/commit/frame_source.hpp"
#include "events/support/buffers.hpp"
#include "events/task/retry.hpp"
#include "events/task/state.hpp"

namespace waybill {

struct Task {
  TaskState state;
  /// The buffer of its Created.
  std::string created;

  const schema::Event& creation() const { return get_root<schema::Event>(created); }
  const schema::TaskSpec& spec() const { return *creation().spec(); }
  std::string_view domain() const { return to_view(creation().domain()); }
  bool is_delivery() const { return spec().partner() != nullptr; }

  Retry retry() const {
    Retry retry;
    if (spec().retry()) spec().retry()->UnPackTo(&retry);
    return retry;
  }
};

/// Valid until the next read from `frames`.
inline const schema::Event& read_event(FrameSource& frames, TaskId task, Position position) {
  return get_root<schema::Event>(frames.read_frame(get_task_shard(task), position).body);
}

inline Task read_task(FrameSource& frames, const TaskState& state) {
  return {state, std::string(frames.read_frame(get_task_shard(state.id), state.created).body)};
}

/// The successor of a resubmitted task, or 0 for any other.
inline TaskId find_successor(FrameSource& frames, const TaskState& task) {
  return task.run_state == RunState::RESUBMITTED
             ? parse_stored_id(read_event(frames, task.id, task.last).other_task())
             : 0;
}

/// The dependency or child that a FAILED task failed through, or 0.
inline TaskId get_failed_by(FrameSource& frames, const TaskState& task) {
  return task.status == Status::FAILED ? parse_stored_id(read_event(frames, task.id, task.last).failed_by())
                                       : 0;
}

/// The position of the event that ended a finished task.
inline Position get_end_position(FrameSource& frames, const TaskState& task) {
  for (Position position = task.last;;) {
    const Frame frame = frames.read_frame(get_task_shard(task.id), position);
    const EventType type = get_root<schema::Event>(frame.body).type();
    if (type != EventType::Erased && !is_tracking_event(type)) return position;
    position = frame.previous;
  }
}

/// Nothing if the task has had no attempt.
inline std::optional<Timestamp> get_first_attempt_time(FrameSource& frames, const TaskState& task) {
  if (!task.attempted) return std::nullopt;
  const schema::Event& attempted = read_event(frames, task.id, task.attempted);
  return attempted.first_attempt_at() ? attempted.first_attempt_at() : attempted.at();
}

/// Whether the latest attempt that ended failed on a reused connection or a cached token.
inline bool has_stale_session(FrameSource& frames, const TaskState& task) {
  return task.outcome &&
         read_event(frames, task.id, task.outcome).cause() == schema::FailureCause::stale_session;
}

}  // namespace waybill
