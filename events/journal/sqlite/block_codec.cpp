#include "events/journal/sqlite/block_codec.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include <lz4.h>

#include "events/commit/erasable_bytes.hpp"

namespace waybill {
namespace {

struct BlockHeader {
  /// Of the rest of this header and the compressed skeleton.
  std::uint32_t checksum;
  std::uint32_t compressed_size;
  std::uint32_t skeleton_size;
};

/// In the skeleton, it precedes `skeleton_size` bytes. In the commit, `verbatim_size` bytes follow those.
struct RunHeader {
  std::uint32_t skeleton_size;
  std::uint32_t verbatim_size;
};

/// The rest of a salt's slot is zeros.
constexpr std::size_t random_salt_bytes = 16;
/// No LZ4 input expands by a larger factor.
constexpr std::size_t lz4_ratio_max = 255;

/// In order of address.
ErasableRanges list_verbatim_ranges(const Frame& frame) {
  if (frame.is_erased()) return {};
  ErasableRanges ranges;
  if (frame.kind != FrameKind::event) {
    ranges.push_back(frame.body);
  } else if (frame.slot == SlotContent::salt) {
    ranges = list_erasable_ranges(frame.kind, frame.body);
    std::ranges::sort(ranges, {}, &std::string_view::data);
  }
  if (frame.slot == SlotContent::salt)
    ranges.emplace_back(get_frame_bytes(frame).end() - slot_bytes, random_salt_bytes);
  return ranges;
}

/// `block` ends with its compressed skeleton. The seed detects a block at a wrong offset.
std::uint32_t compute_block_checksum(std::string_view block, std::size_t commit_offset) {
  return static_cast<std::uint32_t>(fast_hash(block.substr(sizeof(BlockHeader::checksum)), commit_offset));
}

/// Returns false if `input` is shorter than `size`.
bool consume_bytes(std::string_view& input, void* destination, std::size_t size) {
  if (size > input.size()) return false;
  std::memcpy(destination, input.data(), size);
  input.remove_prefix(size);
  return true;
}

/// Returns whether the runs fill `frames` exactly, and leave only zeros of `verbatim`.
bool merge_runs(std::string_view skeleton, std::string_view verbatim, std::span<char> frames) {
  for (RunHeader run{}; consume_bytes(skeleton, &run, sizeof run);) {
    const std::size_t size = std::size_t{run.skeleton_size} + run.verbatim_size;
    if (size > frames.size() || !consume_bytes(skeleton, frames.data(), run.skeleton_size) ||
        !consume_bytes(verbatim, frames.data() + run.skeleton_size, run.verbatim_size))
      return false;
    frames = frames.subspan(size);
  }
  return skeleton.empty() && frames.empty() && verbatim.find_first_not_of('\0') == std::string_view::npos;
}

}  // namespace

void encode_block(std::string_view frames, std::size_t commit_offset, std::string& output) {
  thread_local std::string skeleton, verbatim;
  skeleton.clear();
  verbatim.clear();
  const char* next = frames.data();
  const auto add_run = [&](const char* verbatim_begin, const char* verbatim_end) {
    const RunHeader run(verbatim_begin - next, verbatim_end - verbatim_begin);
    skeleton.append(as_bytes(run)).append(next, run.skeleton_size);
    verbatim.append(verbatim_begin, run.verbatim_size);
    next = verbatim_end;
  };
  for (auto remaining = frames; !remaining.empty();
       remaining.remove_prefix(get_required_frame_size(remaining))) {
    // Two fields of an event may share a string.
    for (const std::string_view range : list_verbatim_ranges(parse_frame(remaining, 0))) {
      if (range.end() > next) add_run(std::max(range.begin(), next), range.end());
    }
  }
  add_run(frames.end(), frames.end());

  const std::size_t start = output.size();
  const int skeleton_size = static_cast<int>(skeleton.size()), capacity = LZ4_compressBound(skeleton_size);
  output.resize_and_overwrite(start + sizeof(BlockHeader) + capacity, [&](char* bytes, std::size_t) {
    char* block = bytes + start;
    const int size =
        LZ4_compress_default(skeleton.data(), block + sizeof(BlockHeader), skeleton_size, capacity);
    BlockHeader header(0, size, skeleton_size);
    std::memcpy(block, &header, sizeof header);
    header.checksum = compute_block_checksum({block, sizeof header + size}, commit_offset);
    std::memcpy(block, &header, sizeof header);
    return start + sizeof header + size;
  });
  output.append(verbatim);
}

bool decode_block(std::string_view block, std::size_t commit_offset, std::size_t frames_size,
                  std::string& output) {
  BlockHeader header{};
  std::string_view content = block;
  if (!consume_bytes(content, &header, sizeof header) || header.compressed_size > content.size() ||
      header.skeleton_size > lz4_ratio_max * header.compressed_size ||
      header.checksum !=
          compute_block_checksum(block.substr(0, sizeof header + header.compressed_size), commit_offset))
    return false;

  thread_local std::string skeleton;
  if (skeleton.size() < header.skeleton_size) skeleton.resize(header.skeleton_size);
  const int skeleton_size = static_cast<int>(header.skeleton_size);
  if (skeleton_size < 0 ||
      LZ4_decompress_safe(content.data(), skeleton.data(), static_cast<int>(header.compressed_size),
                          skeleton_size) != skeleton_size)
    return false;

  const std::size_t start = output.size();
  bool is_valid = false;
  output.resize_and_overwrite(start + frames_size, [&](char* bytes, std::size_t) {
    is_valid = merge_runs({skeleton.data(), header.skeleton_size}, content.substr(header.compressed_size),
                          {bytes + start, frames_size});
    return is_valid ? start + frames_size : start;
  });
  return is_valid;
}

}  // namespace waybill
