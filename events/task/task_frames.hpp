// Finds the frames that hold a task, and which of them other tasks share.
#pragma once

#include <array>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "events/task/lookup.hpp"

namespace waybill {

/// An entry is 0 where the event has no such payload.
inline std::array<Position, 8> get_payload_positions(const schema::Event& event) {
  // A message's document can also be a job's input.
  const Position input_at = event.input_at() == event.content_at() ? 0 : event.input_at();
  return {
      input_at,           event.content_at(), event.output_at(),  event.evidence_at(), event.workflow_at(),
      event.headers_at(), event.mdn_at(),     event.tracking_at()};
}

/// `payload` is the position by which an event refers to the frame's payload, or 0 for an event or a log
/// chunk.
using TaskFrameVisitor = absl::FunctionRef<void(const Frame& frame, Position payload)>;

/// Visits a task's events, log chunks and payload frames, some of them twice. The frames have no body. Skips
/// a payload that was removed with another task that shared it.
void for_each_task_frame(FrameSource& frames, const TaskState& task, TaskFrameVisitor visit);

/// The same for one payload.
void for_each_payload_frame(FrameSource& frames, ShardId shard, Position payload, TaskFrameVisitor visit);

/// Decides which payloads must outlast the erasure or removal of a set of tasks. Tasks share an input,
/// headers or a document with their successors, and a document with the other tasks that have its id.
class SharedPayloads {
 public:
  /// `leaving` is sorted by id, and outlives the object.
  SharedPayloads(const TaskLookup& tasks, const TaskIndexLookup& index, std::span<const Task> leaving)
      : tasks_(tasks), index_(index), leaving_(leaving) {}

  /// Whether a task that is neither leaving nor erased has this payload of `task`.
  bool is_shared(const Task& task, Position payload);

 private:
  bool has_other_user(const Task& task, Position payload) const;
  bool is_user(const Task& task, Position payload) const;

  const TaskLookup& tasks_;
  const TaskIndexLookup& index_;
  const std::span<const Task> leaving_;
  absl::flat_hash_map<Position, bool> results_;
};

}  // namespace waybill
