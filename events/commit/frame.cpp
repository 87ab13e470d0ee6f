#include "events/commit/frame.hpp"

#include <fmt/format.h>

namespace waybill {
namespace {

using schema::FrameHeader;

const FrameHeader& get_frame_header(const char* frame) {
  return *reinterpret_cast<const FrameHeader*>(frame);
}

std::uint32_t compute_checksum(const char* frame) {
  const FrameHeader& header = get_frame_header(frame);
  const std::size_t size =
      header.slot() == SlotContent::none ? sizeof header + header.size() : get_frame_size(header);
  return static_cast<std::uint32_t>(fast_hash({frame + sizeof(std::uint32_t), frame + size}));
}

}  // namespace

RedactedFrameError::RedactedFrameError(ShardId shard, Position position)
    : CorruptionError(fmt::format("the frame at byte {} of commit {} of shard {} was removed or erased",
                                  get_byte_offset(position), get_commit_number(position), shard)) {}

std::size_t get_required_frame_size(std::string_view bytes) {
  return bytes.size() < sizeof(FrameHeader) ? sizeof(FrameHeader)
                                            : get_frame_size(get_frame_header(bytes.data()));
}

Frame parse_checked_frame(std::string_view bytes, ShardId shard, Position position) {
  if (!has_complete_frame(bytes) ||
      get_frame_header(bytes.data()).checksum() != compute_checksum(bytes.data())) {
    throw CorruptionError(fmt::format("commit {} of shard {} is corrupt at byte {}",
                                      get_commit_number(position), shard, get_byte_offset(position)));
  }
  return parse_frame(bytes, position);
}

Frame parse_relocated_frame(const Frame& envelope) {
  Frame frame = parse_frame(envelope.body, envelope.previous);
  frame.slot = envelope.slot;
  frame.extent = envelope.extent;
  return frame;
}

std::string_view get_frame_bytes(const Frame& frame) {
  const char* start = frame.body.data() - sizeof(FrameHeader);
  return {start, get_frame_size(get_frame_header(start))};
}

void append_frame(std::string& bytes, const FrameHeader& header, std::string_view body,
                  std::string_view salt) {
  const std::size_t offset = bytes.size(), size = get_frame_size(header);
  bytes.append(as_bytes(header)).append(body).resize(offset + size);
  if (header.slot() != SlotContent::none) salt.copy(bytes.data() + offset + size - slot_bytes, slot_bytes);
  update_checksum({bytes.data() + offset, size});
}

void update_checksum(std::span<char> frame) {
  flatbuffers::WriteScalar(frame.data(), compute_checksum(frame.data()));
}

}  // namespace waybill
