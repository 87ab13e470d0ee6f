#include "events/task/detail.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "events/support/limits.hpp"
#include "events/support/text.hpp"
#include "events/task/acknowledgement.hpp"
#include "events/task/kinds.hpp"
#include "events/task/task.hpp"
#include "events/task/workflow_entries.hpp"

namespace waybill {
namespace {

/// Returns the value's size, and reads it unless it is too large.
std::size_t read_value(FrameSource& frames, ShardId shard, Position position, std::size_t bytes_max,
                       std::string& value) {
  const std::size_t size = locate_payload(frames, shard, position).size;
  if (size <= bytes_max) value = read_payload(frames, shard, position);
  return size;
}

void describe_attempt(FrameSource& frames, const TaskState& task, schema::TaskDetailT& detail) {
  const schema::Event& attempted = read_event(frames, task.id, task.attempted);
  const std::uint32_t attempt_seq = attempted.seq();
  detail.node = to_view(attempted.node());
  detail.worker = to_view(attempted.worker());
  detail.started_at = attempted.at();
  if (!task.last_log_chunk) return;
  const auto& chunk =
      get_root<schema::LogChunk>(frames.read_frame(get_task_shard(task.id), task.last_log_chunk).body);
  if (chunk.attempt_seq() == attempt_seq) detail.process_id = chunk.process_id();
}

/// An agent has no attempts. Returns 0 if it has yet to begin.
Timestamp find_agent_start_time(FrameSource& frames, const TaskState& agent) {
  for (Position position = agent.last; position;) {
    const Frame frame = frames.read_frame(get_task_shard(agent.id), position);
    const auto& event = get_root<schema::Event>(frame.body);
    if (event.type() == EventType::Delegated) return event.at();
    position = frame.previous;
  }
  return 0;
}

/// Returns where the output is.
Position describe_outcome(const schema::Event& outcome, schema::TaskDetailT& detail) {
  if (outcome.type() == EventType::Suspended) return 0;
  const bool succeeded = outcome.type() == EventType::Succeeded || outcome.type() == EventType::Delegated;
  // An agent begins with Delegated, and has no result yet.
  if (outcome.type() != EventType::Delegated || outcome.attempt_seq()) {
    detail.transport_status = succeeded ? schema::ReportStatus::success : schema::ReportStatus::fail;
  }
  detail.transport_message = to_view(outcome.message());
  detail.transport_time_ms = outcome.transport_time_ms();
  return outcome.output_at();
}

struct LogSegment {
  std::uint64_t offset;
  std::uint32_t attempt_seq;
  std::string text;
};

/// Adds the log chunks from `position` back to byte `first_offset`, newest first.
void collect_segments(FrameSource& frames, ShardId shard, Position position, Position stop,
                      std::uint64_t first_offset, std::vector<LogSegment>& segments) {
  while (position != stop) {
    const Frame frame = frames.read_frame(shard, position);
    const auto& chunk = get_root<schema::LogChunk>(frame.body);
    if (frame.is_erased() || chunk.offset() + to_view(chunk.text()).size() <= first_offset) return;
    segments.push_back({chunk.offset(), chunk.attempt_seq(), std::string(to_view(chunk.text()))});
    position = frame.previous;
  }
}

/// Visits the log's head and tail from byte `from`, oldest first, and returns the log's size.
std::uint64_t visit_log(FrameSource& frames, const TaskState& task, std::uint64_t from,
                        const std::function<void(std::uint32_t attempt_seq, std::string_view text)>& visit) {
  if (!task.last_log_chunk || task.is_erased) return 0;
  const ShardId shard = get_task_shard(task.id);
  const auto& last = get_root<schema::LogChunk>(frames.read_frame(shard, task.last_log_chunk).body);
  const Position head_end = last.head_end();
  const std::uint64_t end = last.offset() + to_view(last.text()).size();

  std::vector<LogSegment> segments;
  const std::uint64_t tail_from = head_end ? end - std::min(end, limits::log_head_bytes) : 0;
  collect_segments(frames, shard, task.last_log_chunk, head_end, std::max(from, tail_from), segments);
  collect_segments(frames, shard, head_end, 0, from, segments);

  std::uint64_t offset = from;
  for (auto segment = segments.rbegin(); segment != segments.rend(); ++segment) {
    if (segment->offset > offset)
      visit(segment->attempt_seq, fmt::format("\n[{} bytes left out]\n", segment->offset - offset));
    const std::string_view text = segment->text;
    visit(segment->attempt_seq, text.substr(offset > segment->offset ? offset - segment->offset : 0));
    offset = segment->offset + text.size();
  }
  return end;
}

}  // namespace

schema::TaskDetailT describe_task(FrameSource& frames, const TaskState& state, std::size_t value_bytes_max) {
  const ShardId shard = get_task_shard(state.id);
  const Task task = read_task(frames, state);
  schema::TaskDetailT detail;
  detail.id = state.id;
  detail.domain = task.domain();
  detail.spec.reset(task.spec().UnPack());
  detail.status = state.status;
  detail.run_state = state.run_state;
  detail.retries = state.retries;
  detail.long_running = state.long_running;
  detail.was_aborted = state.was_aborted;
  detail.created_at = task.creation().at();
  detail.updated_at = state.updated_at;
  detail.next_attempt_at = state.next_attempt_at;
  detail.content_at = task.creation().content_at();
  detail.actions = list_allowed_actions(task);
  if (state.is_erased) {
    detail.erased_at = read_event(frames, state.id, state.last).at();
  } else {
    detail.input_size = read_value(frames, shard, task.creation().input_at(), value_bytes_max, detail.input);
  }

  if (task.is_delivery()) detail.queue = to_view(read_event(frames, state.id, state.last).queue());
  if (const TaskId successor = find_successor(frames, state)) detail.resubmitted_as = format_id(successor);
  if (state.attempted) describe_attempt(frames, state, detail);
  if (task.spec().steps()) detail.started_at = find_agent_start_time(frames, state);
  if (state.progressed)
    detail.progress.reset(read_event(frames, state.id, state.progressed).progress()->UnPack());
  detail.is_workflow = state.is_workflow;
  detail.acknowledgement = state.acknowledgement;
  detail.tracking = read_tracking(frames, state, value_bytes_max);
  if (state.is_suspended)
    detail.suspension = std::make_unique<schema::SuspensionT>(read_suspension(frames, state));
  if (state.outcome) {
    const Position output = describe_outcome(read_event(frames, state.id, state.outcome), detail);
    if (!state.is_erased)
      detail.output_size = read_value(frames, shard, output, value_bytes_max, detail.output);
  }
  return detail;
}

std::vector<std::string> read_history(FrameSource& frames, const TaskState& task) {
  std::vector<std::string> events;
  for (Position position = task.last; position;) {
    const Frame frame = frames.read_frame(get_task_shard(task.id), position);
    events.emplace_back(frame.body);
    position = frame.previous;
  }
  std::ranges::reverse(events);
  return events;
}

TaskLog read_log(FrameSource& frames, const TaskState& task, std::uint64_t from) {
  TaskLog log;
  log.end = visit_log(frames, task, from, [&](std::uint32_t, std::string_view text) { log.text += text; });
  // After joining, since a character may span two chunks.
  log.text = to_valid_utf8(log.text);
  return log;
}

std::vector<AttemptLog> read_attempt_logs(FrameSource& frames, const TaskState& task) {
  std::vector<AttemptLog> logs;
  visit_log(frames, task, 0, [&](std::uint32_t attempt_seq, std::string_view text) {
    if (text.empty()) return;
    if (logs.empty() || logs.back().attempt_seq != attempt_seq) logs.push_back({.attempt_seq = attempt_seq});
    logs.back().text += text;
  });
  for (AttemptLog& log : logs) log.text = to_valid_utf8(log.text);
  return logs;
}

}  // namespace waybill
