// Encodes and parses one frame. schemas/commit.fbs has the layout.
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "events/commit/ids.hpp"
#include "events/support/hash.hpp"
#include "schemas/commit_generated.h"

namespace waybill {

using schema::FrameKind;
using schema::PositionRange;
using schema::SlotContent;

/// A salt, or the digest that replaces it.
inline constexpr std::size_t slot_bytes = sizeof(Sha256);

/// Stored bytes are corrupt, or have a newer format. The message gives their position.
class CorruptionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A cleanup has removed the frame, or an erasure its content, since the reader got its position.
class RedactedFrameError : public CorruptionError {
 public:
  RedactedFrameError(ShardId shard, Position position);
};

struct Frame {
  FrameKind kind;
  Position position;
  Position previous;
  std::string_view body;
  SlotContent slot = SlotContent::none;
  /// The positions that it occupies. They begin at `position` unless the frame is relocated.
  PositionRange extent{};

  bool is_erased() const { return slot == SlotContent::digest; }
  /// Whether it stands for removed frames.
  bool is_gap() const { return kind == FrameKind::gap || kind == FrameKind::root; }
};

/// The size of the frame with this header, including the header, padding and slot.
inline std::size_t get_frame_size(const schema::FrameHeader& header) {
  return sizeof header + (std::size_t{header.size()} + 7) / 8 * 8 +
         (header.slot() == SlotContent::none ? 0 : slot_bytes);
}
/// The size of the frame that `bytes` begins with, or the header size if `bytes` is shorter than a header.
std::size_t get_required_frame_size(std::string_view bytes);
inline bool has_complete_frame(std::string_view bytes) {
  return bytes.size() >= get_required_frame_size(bytes);
}

/// The frame at the start of `bytes`, which are already verified.
inline Frame parse_frame(std::string_view bytes, Position position) {
  const auto& header = *reinterpret_cast<const schema::FrameHeader*>(bytes.data());
  Frame frame{header.kind(), position, header.previous(), bytes.substr(sizeof header, header.size()),
              header.slot()};
  const std::size_t sealed_size = get_frame_size(header) - (header.is_slot_added() ? slot_bytes : 0);
  frame.extent = {position, frame.is_gap() ? frame.previous : position + sealed_size / 8};
  return frame;
}
/// The same, but throws CorruptionError unless the frame is complete and its checksum matches.
Frame parse_checked_frame(std::string_view bytes, ShardId shard, Position position);
/// The frame that a verified `relocated` frame holds.
Frame parse_relocated_frame(const Frame& envelope);
/// The frame with its header, padding and slot. Its body must still point into the buffer that it was read
/// from.
std::string_view get_frame_bytes(const Frame& frame);

/// Appends a frame to `bytes`. `header` has no checksum yet. `salt` is used if the header has a slot.
void append_frame(std::string& bytes, const schema::FrameHeader& header, std::string_view body,
                  std::string_view salt = {});
void update_checksum(std::span<char> frame);

}  // namespace waybill
