// The row of a commit in journal.db: its own bytes, or its header, a table and blocks of frames that are each
// decoded alone. docs/formats.md has the layout.
#pragma once

#include <optional>
#include <vector>

#include <absl/functional/function_ref.h>

#include "events/commit/commit.hpp"

namespace waybill {

/// Returns the commit's own bytes if it is small, has format 1 or would hardly shrink. Otherwise the result
/// points into `buffer`.
std::string_view encode_row(const Commit& commit, std::string& buffer);

/// Takes the header that a row begins with.
bool is_encoded_row(const schema::CommitHeader& header);

/// Returns the commit's bytes, which `Commit::open` must still verify. Throws CorruptionError.
std::string decode_row(std::string row);

struct Block {
  /// Of its frames.
  std::size_t commit_offset, frames_size;
  std::size_t row_offset, encoded_size;
};

/// Locates and decodes the blocks of an encoded row. Each method throws CorruptionError if it is corrupt.
class BlockTable {
 public:
  /// The result is valid until the next call. The range is always within the row.
  using RowReader = absl::FunctionRef<std::string_view(std::size_t offset, std::size_t size)>;

  BlockTable(const schema::CommitHeader& header, std::size_t row_size, RowReader read_row);

  /// Returns the blocks that overlap `size` bytes of the commit: at least one.
  std::span<const Block> find_blocks(std::size_t commit_offset, std::size_t size = 1) const;
  /// Appends the frames of `blocks`, which come from `find_blocks`, to `output`.
  void decode_blocks(std::span<const Block> blocks, RowReader read_row, std::string& output) const;

 private:
  [[noreturn]] void throw_corruption(std::string_view cause) const;

  ShardId shard_;
  CommitNumber number_;
  std::vector<Block> blocks_;
};

}  // namespace waybill
