#include "events/task/published_event.hpp"

#include "events/support/limits.hpp"
#include "events/task/task.hpp"

namespace waybill {
namespace {

/// Reads the frames of one commit from memory, so that `fallback` can stay at an earlier commit.
class CommitFrameSource final : public FrameSource {
 public:
  CommitFrameSource(const Commit* commit, FrameSource& fallback) : commit_(commit), fallback_(fallback) {}

  Frame read_frame(ShardId shard, Position position) override {
    if (!commit_ || commit_->number() != get_commit_number(position) || commit_->header().is_compacted())
      return fallback_.read_frame(shard, position);
    return parse_frame(commit_->bytes().substr(get_byte_offset(position)), position);
  }

 private:
  const Commit* commit_;
  FrameSource& fallback_;
};

void add_spec_fields(schema::EventT& event, const schema::TaskSpec& spec) {
  event.traceparent = to_view(spec.traceparent());
  event.tracestate = to_view(spec.tracestate());
  if (!spec.attributes() || !is_final_event(event.type, event.status)) return;
  for (const schema::Attribute* attribute : *spec.attributes())
    event.attributes.emplace_back(attribute->UnPack());
}

void add_output(schema::EventT& event, FrameSource& frames, ShardId shard) {
  event.output_size = locate_payload(frames, shard, event.output_at).size;
  if (event.output_size <= limits::published_output_bytes_max)
    event.output = read_payload(frames, shard, event.output_at);
}

}  // namespace

std::string_view EventCompleter::complete_event(std::string_view body, const Commit* commit) {
  const auto& stored = get_root<schema::Event>(body);
  const bool needs_output = stored.output_at() && is_final_event(stored.type(), stored.status()) &&
                            includes_output_ && includes_output_(to_view(stored.domain()));
  if (!stored.creation_at() && !needs_output) return body;

  const TaskId task = parse_stored_id(stored.task());
  // `body` may point into a buffer of `frames_`, so it is not used after this line.
  auto event = unpack<schema::Event>(body);
  CommitFrameSource frames(commit, frames_);
  try {
    if (event.creation_at) add_spec_fields(event, *read_event(frames, task, event.creation_at).spec());
    if (needs_output) add_output(event, frames, get_task_shard(task));
  } catch (const RedactedFrameError&) {
    event.output_size = 0;
  }
  return pack(builder_, event);
}

}  // namespace waybill
