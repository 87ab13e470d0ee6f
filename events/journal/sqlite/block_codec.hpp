// Compresses a run of whole frames. docs/formats.md has the layout of a block.
//
// Customer data is never compressed, so a byte search of journal.db finds whatever an erasure has left.
#pragma once

#include <string>
#include <string_view>

namespace waybill {

/// Appends the block to `output`. `frames` are well formed, and begin at byte `commit_offset` of their
/// commit.
void encode_block(std::string_view frames, std::size_t commit_offset, std::string& output);

/// Appends the block's `frames_size` bytes to `output`, or returns false if it is corrupt. `block` may be
/// padded with zeros. Only the frames' own checksums cover the uncompressed bytes.
[[nodiscard]] bool decode_block(std::string_view block, std::size_t commit_offset, std::size_t frames_size,
                                std::string& output);

}  // namespace waybill
