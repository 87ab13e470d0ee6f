#include "events/task/attempts.hpp"

#include <algorithm>

#include "events/support/limits.hpp"
#include "events/task/delivery_headers.hpp"

namespace waybill {
namespace {

/// How far back in a task's history a repeated report is recognised.
constexpr int repeat_search_events_max = 64;

}  // namespace

std::unique_ptr<schema::AttemptT> make_attempt(FrameSource& frames, const Task& task, Timestamp now) {
  const TaskState& state = task.state;
  const ShardId shard = get_task_shard(state.id);
  auto attempt = std::make_unique<schema::AttemptT>();
  attempt->task = state.id;
  attempt->domain = task.domain();
  attempt->service = to_view(task.spec().service());
  attempt->partner = to_view(task.spec().partner());
  attempt->attempt = state.retries + 1;
  attempt->timeout_ms = task.spec().timeout_ms();
  attempt->input = read_payload(frames, shard, task.creation().input_at());
  attempt->traceparent = to_view(task.spec().traceparent());
  attempt->tracestate = to_view(task.spec().tracestate());
  if (const auto* attributes = task.spec().attributes()) {
    for (const schema::Attribute* attribute : *attributes)
      attempt->attributes.emplace_back(attribute->UnPack());
  }
  if (const Position headers = task.creation().headers_at())
    attempt->headers = decode_headers(read_payload(frames, shard, headers));
  attempt->message_type = to_view(task.spec().message_type());
  if (task.is_delivery()) {
    const schema::Document* document = task.spec().document();
    attempt->first_attempt_at = get_first_attempt_time(frames, state).value_or(now);
    attempt->needs_new_session = has_stale_session(frames, state);
    attempt->document.reset(document->UnPack());
    attempt->content_at = task.creation().content_at();
    if (document->size() <= chunk_bytes) attempt->content = read_payload(frames, shard, attempt->content_at);
  }
  return attempt;
}

bool is_repeated_report(FrameSource& frames, const TaskState& task, const schema::ReportT& report,
                        TokenKeys token_keys) {
  const std::uint64_t token_digest = compute_token_digest(task.id, report.token);
  auto outcome = schema::ReportStatus::none;
  Position position = task.last;
  for (int remaining = repeat_search_events_max; position && remaining > 0; --remaining) {
    const Frame frame = frames.read_frame(get_task_shard(task.id), position);
    const auto& event = get_root<schema::Event>(frame.body);
    if (event.attempt_seq()) {
      outcome = event.report();
      const auto derives_token = [&](std::uint64_t key) {
        return compute_attempt_token(task.id, event.attempt_seq(), key) == report.token;
      };
      // The Attempted may be too far back, behind progress events.
      if (std::ranges::any_of(token_keys, derives_token)) return outcome == report.status;
    }
    if (event.token_digest() == token_digest) return outcome == report.status;
    position = frame.previous;
  }
  return false;
}

bool is_new_progress(FrameSource& frames, const TaskState& task, const schema::ProgressT& progress) {
  if (!task.progressed) return true;
  const schema::Progress& latest = *read_event(frames, task.id, task.progressed).progress();
  return latest.done() != progress.done || latest.total() != progress.total;
}

schema::LogChunkT make_log_chunk(FrameSource& frames, const TaskState& task, std::string_view text,
                                 std::uint64_t skipped_bytes, std::uint32_t process_id) {
  schema::LogChunkT chunk{.task = task.id,
                          .offset = skipped_bytes,
                          .text = std::string(text),
                          .process_id = process_id,
                          .attempt_seq = task.attempt_seq};
  if (!task.last_log_chunk) return chunk;
  const auto& previous =
      get_root<schema::LogChunk>(frames.read_frame(get_task_shard(task.id), task.last_log_chunk).body);
  chunk.offset += previous.offset() + to_view(previous.text()).size();
  if (chunk.offset >= limits::log_head_bytes)
    chunk.head_end = previous.head_end() ? previous.head_end() : task.last_log_chunk;
  if (!process_id && previous.attempt_seq() == task.attempt_seq) chunk.process_id = previous.process_id();
  return chunk;
}

}  // namespace waybill
