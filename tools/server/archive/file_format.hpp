// The layout of an archive file. docs/archive.md describes it. Integers are little-endian.
//
//   block... | SkippableFrameHeader | BlockEntry... | erased task id... | key... | Trailer
//
// A block is one zstd frame of commits, each preceded by its size as 8 bytes.
#pragma once

#include <array>

#include "events/commit/ids.hpp"
#include "events/support/limits.hpp"

namespace waybill::archive {

inline constexpr std::uint32_t file_format = 1;
inline constexpr std::array file_magic{'W', 'B', 'A', 'R'};

/// A block ends at the first commit that reaches this size, before compression.
inline constexpr std::size_t block_bytes_target = limits::mib;
inline constexpr std::size_t block_bytes_max = 8 * limits::mib;

/// A block's commits are all in one window. So a file with a very old frame, such as a shared document, costs
/// a reader nothing in the windows in between.
constexpr std::uint64_t get_commit_window(CommitNumber number) { return number >> 16; }

/// Makes `zstd --decompress` skip the index.
struct SkippableFrameHeader {
  std::uint32_t magic = 0x184d2a50;
  std::uint32_t size = 0;
};

struct BlockEntry {
  CommitNumber first_commit = 0, last_commit = 0;
  std::uint32_t compressed_size = 0, size = 0;
  /// XXH3-64 of the compressed bytes.
  std::uint64_t checksum = 0;
};

struct Trailer {
  TaskId first_task = 0, last_task = 0;
  std::uint32_t block_count = 0, erased_task_count = 0, key_count = 0;
  std::uint32_t format = file_format;
  std::array<char, 4> magic = file_magic;
  /// The low half of XXH3-64 of the skippable frame up to this field, seeded with the name's nonce.
  std::uint32_t checksum = 0;
};

static_assert(sizeof(SkippableFrameHeader) == 8 && sizeof(BlockEntry) == 32 && sizeof(Trailer) == 40);

}  // namespace waybill::archive
