// The fuzz targets for encoded rows of journal.db.
#pragma once

#include "events/journal/sqlite/block_codec.hpp"
#include "events/journal/sqlite/commit_row.hpp"
#include "tests/fuzz/audit_parsers.hpp"

namespace waybill::fuzz {

/// The first 2 bytes are the size of the frames. The block's checksum then replaces them.
inline void fuzz_row_block(std::string_view input) {
  constexpr std::size_t checksum_size = 4, block_header_size = 12;
  if (input.size() < block_header_size) return;
  std::string block(input), frames;
  const std::size_t frames_size = flatbuffers::ReadScalar<std::uint16_t>(block.data());
  const std::size_t covered_size =
      block_header_size - checksum_size + flatbuffers::ReadScalar<std::uint32_t>(&block[checksum_size]);
  flatbuffers::WriteScalar(block.data(),
                           static_cast<std::uint32_t>(fast_hash(input.substr(checksum_size, covered_size))));
  const bool is_valid = decode_block(block, 0, frames_size, frames);
  if (frames.size() != (is_valid ? frames_size : 0)) throw std::logic_error("a block has the wrong size");
}

/// Patches a valid row of several blocks.
inline void fuzz_commit_row(std::string_view input) {
  static const CommitPtr commit = [] {
    const CommitPtr sample = Commit::open(make_sample_commit());
    CommitBuilder builder(0, 1, 1, {});
    while (builder.bytes().size() < 20'000)
      sample->for_each_frame([&](const Frame& frame) { builder.add(frame.kind, frame.body); });
    return builder.seal(1, 0);
  }();
  static std::string buffer;
  static const std::string_view valid_row = encode_row(*commit, buffer);
  std::string row(valid_row);
  // Each 3 bytes are an offset and the value to write there.
  for (; input.size() >= 3; input.remove_prefix(3))
    row[(static_cast<std::uint8_t>(input[0]) | static_cast<std::uint8_t>(input[1]) << 8) % row.size()] =
        input[2];
  try {
    if (Commit::open(decode_row(row))->bytes() != commit->bytes())
      throw std::logic_error("a corrupt row decodes to another commit");
  } catch (const CorruptionError&) {
    if (row == valid_row) throw;
  }
}

}  // namespace waybill::fuzz
