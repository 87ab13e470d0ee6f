#include "events/commit/frame_hash.hpp"

#include <algorithm>
#include <cstring>

#include "events/commit/erasable_bytes.hpp"

namespace waybill {
namespace {

constexpr std::size_t slot_content_offset = 17;

/// Turns `target`, a copy of `frame` or the frame itself, into its erased form, apart from the checksum.
void write_erased_form(const Frame& frame, std::span<char> target) {
  const std::string_view bytes = get_frame_bytes(frame);
  const ErasableRanges ranges = list_erasable_ranges(frame.kind, frame.body);
  Sha256Stream digest;
  digest.add(bytes.substr(bytes.size() - slot_bytes));
  for (const std::string_view range : ranges) digest.add(range);
  // The copy of a payload has no body.
  if (target.size() == bytes.size()) {
    for (const std::string_view range : ranges)
      std::memset(&target[range.data() - bytes.data()], 0, range.size());
  }
  std::ranges::copy(as_bytes(digest.finish()), target.last(slot_bytes).begin());
  target[slot_content_offset] = static_cast<char>(SlotContent::digest);
}

}  // namespace

Sha256 compute_frame_hash(const Frame& frame) {
  constexpr std::size_t header_size = sizeof(schema::FrameHeader);
  const std::string_view bytes = get_frame_bytes(frame);
  thread_local std::string erased;
  if (frame.kind == FrameKind::payload && frame.slot != SlotContent::none) {
    // An erased payload is all zeros, which need no hashing.
    erased.assign(bytes.substr(0, header_size)).append(bytes.substr(bytes.size() - slot_bytes));
  } else {
    erased.assign(bytes);
  }
  if (frame.slot == SlotContent::salt) write_erased_form(frame, erased);
  // The frame's byte offset replaces its checksum.
  flatbuffers::WriteScalar(erased.data(), static_cast<std::uint32_t>(get_byte_offset(frame.position)));
  return sha256(erased);
}

bool erase_frame(std::span<char> bytes) {
  const Frame frame = parse_frame({bytes.data(), bytes.size()}, 0);
  if (frame.slot != SlotContent::salt) return false;
  write_erased_form(frame, bytes);
  update_checksum(bytes);
  return true;
}

}  // namespace waybill
