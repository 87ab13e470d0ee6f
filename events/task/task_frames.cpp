#include "events/task/task_frames.hpp"

#include <algorithm>

namespace waybill {
namespace {

Frame drop_body(Frame frame) {
  frame.body = {};
  return frame;
}

bool has_shareable_payload(const Task& task, Position payload) {
  const schema::Event& created = task.creation();
  return created.input_at() == payload || created.content_at() == payload || created.headers_at() == payload;
}

}  // namespace

void for_each_payload_frame(FrameSource& frames, ShardId shard, Position payload,
                            TaskFrameVisitor visit) try {
  const Frame first = drop_body(frames.read_frame_header(shard, payload));
  visit(first, payload);
  if (first.kind != FrameKind::chunk_list) return;
  for (const Position chunk : unpack<schema::ChunkList>(frames.read_frame(shard, payload).body).chunks)
    visit(drop_body(frames.read_frame_header(shard, chunk)), payload);
} catch (const RedactedFrameError&) {
  return;
}

void for_each_task_frame(FrameSource& frames, const TaskState& task, TaskFrameVisitor visit) {
  const ShardId shard = get_task_shard(task.id);
  for (Position position = task.last; position;) {
    const Frame frame = frames.read_frame(shard, position);
    const auto payloads = get_payload_positions(get_root<schema::Event>(frame.body));
    visit(drop_body(frame), 0);
    for (const Position payload : payloads) {
      if (payload) for_each_payload_frame(frames, shard, payload, visit);
    }
    position = frame.previous;
  }
  for (Position position = task.last_log_chunk; position;) {
    const Frame frame = drop_body(frames.read_frame(shard, position));
    visit(frame, 0);
    position = frame.previous;
  }
}

bool SharedPayloads::is_shared(const Task& task, Position payload) {
  if (!payload || !has_shareable_payload(task, payload)) return false;
  if (task.state.is_erased) {
    // Its document id is gone. If no other task had the payload at its erasure, the payload is erased too.
    return locate_payload(tasks_.frames(), get_task_shard(task.state.id), payload).size != 0;
  }
  const auto [result, is_new] = results_.try_emplace(payload);
  if (is_new) result->second = has_other_user(task, payload);
  return result->second;
}

bool SharedPayloads::has_other_user(const Task& task, Position payload) const {
  const auto is_used_along = [&](const auto& get_next) {
    for (std::optional<Task> other = task; const TaskId next = get_next(*other);) {
      if (!(other = tasks_.find_task(next))) break;
      if (is_user(*other, payload)) return true;
    }
    return false;
  };
  if (is_used_along([](const Task& other) { return parse_stored_id(other.spec().resubmitted_from()); }) ||
      is_used_along([&](const Task& other) { return find_successor(tasks_.frames(), other.state); }))
    return true;
  const std::string_view document = task.spec().document() ? to_view(task.spec().document()->id()) : "";
  if (document.empty()) return false;
  for (TaskId id = task_id_end; (id = index_.find_by_document(task.domain(), document, id));) {
    if (const std::optional<Task> other = tasks_.find_task(id); other && is_user(*other, payload))
      return true;
  }
  return false;
}

bool SharedPayloads::is_user(const Task& task, Position payload) const {
  return !task.state.is_erased &&
         !std::ranges::binary_search(leaving_, task.state.id, {},
                                     [](const Task& other) { return other.state.id; }) &&
         has_shareable_payload(task, payload);
}

}  // namespace waybill
