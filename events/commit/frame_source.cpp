#include "events/commit/frame_source.hpp"

#include "events/support/buffers.hpp"

namespace waybill {
namespace {

Payload read_payload_layout(FrameSource& frames, ShardId shard, const Frame& frame) {
  if (frame.is_erased()) return {};
  if (frame.kind == FrameKind::payload) return {frame.body.size(), {frame.position}};
  auto list = unpack<schema::ChunkList>(frame.body);
  if (frames.read_frame_header(shard, list.chunks.front()).is_erased()) return {};
  return {list.size, std::move(list.chunks)};
}

}  // namespace

Payload locate_payload(FrameSource& frames, ShardId shard, Position position) {
  return position ? read_payload_layout(frames, shard, frames.read_frame(shard, position)) : Payload{};
}

std::string_view read_chunk(FrameSource& frames, ShardId shard, Position position) {
  const Frame frame = frames.read_frame(shard, position);
  if (frame.is_erased()) throw RedactedFrameError(shard, position);
  return frame.body;
}

std::string read_payload(FrameSource& frames, ShardId shard, Position position) {
  if (!position) return {};
  const Frame frame = frames.read_frame(shard, position);
  if (frame.kind == FrameKind::payload && !frame.is_erased()) return std::string(frame.body);
  const Payload payload = read_payload_layout(frames, shard, frame);
  std::string bytes;
  bytes.reserve(payload.size);
  for (const Position chunk : payload.chunks) bytes += read_chunk(frames, shard, chunk);
  return bytes;
}

}  // namespace waybill
