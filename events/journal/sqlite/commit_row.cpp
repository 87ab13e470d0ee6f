#include "events/journal/sqlite/commit_row.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "events/journal/sqlite/block_codec.hpp"

namespace waybill {
namespace {

using schema::CommitHeader;

/// An idle server's commits are smaller, so encoding adds nothing to its latency.
constexpr std::size_t encoded_commit_bytes_min = 4 << 10;
/// A larger block compresses better, but a read of one frame decodes all of it.
constexpr std::size_t block_bytes_min = 8 << 10;
/// Slots can make a commit larger than it was sealed, but not than the positions that it can have.
constexpr std::size_t decoded_bytes_max = get_byte_offset(~Position{});

/// A set bit in the high byte of the header's `format`, which no commit has, marks an encoded row.
constexpr std::size_t encoding_flag_offset = 2 * sizeof(Sha256) + 1;
constexpr char encoding_flag = 0x40;

/// Where a block ends. The first begins after the commit's header, and after the table.
struct BlockEnd {
  std::uint32_t commit_offset;
  std::uint32_t row_offset;
};

using BlockCount = std::uint32_t;
constexpr std::size_t block_table_offset = sizeof(CommitHeader) + sizeof(BlockCount);

template <class Plain>
Plain copy_from_bytes(std::string_view bytes) {
  Plain value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

/// Leaves each `row_offset` 0. Returns nothing if encoding cannot save an eighth of the commit.
std::vector<BlockEnd> plan_blocks(const Commit& commit) {
  std::vector<BlockEnd> ends;
  std::size_t begin = sizeof(CommitHeader), end = begin, verbatim_size = 0;
  commit.for_each_frame_or_gap([&](const Frame& frame) {
    end += get_frame_bytes(frame).size();
    if (frame.kind != FrameKind::event && !frame.is_erased()) verbatim_size += frame.body.size();
    // A payload is usually read together with the event that follows it.
    const std::size_t limit = frame.kind == FrameKind::payload ? 2 * block_bytes_min : block_bytes_min;
    if (end - begin >= limit || end == commit.bytes().size()) ends.emplace_back(begin = end, 0);
  });
  if (verbatim_size > end - end / 8) ends.clear();
  return ends;
}

}  // namespace

std::string_view encode_row(const Commit& commit, std::string& buffer) {
  const std::string_view bytes = commit.bytes();
  if (bytes.size() < encoded_commit_bytes_min || commit.header().format() == 1) return bytes;
  std::vector<BlockEnd> ends = plan_blocks(commit);
  if (ends.empty()) return bytes;
  buffer.reserve(bytes.size());
  buffer.assign(as_bytes(commit.header())).append(as_bytes(static_cast<BlockCount>(ends.size())));
  buffer[encoding_flag_offset] = encoding_flag;
  buffer.resize(block_table_offset + std::span(ends).size_bytes());
  for (std::size_t begin = sizeof(CommitHeader); BlockEnd& end : ends) {
    encode_block(bytes.substr(begin, end.commit_offset - begin), begin, buffer);
    end.row_offset = buffer.size();
    begin = end.commit_offset;
  }
  std::memcpy(&buffer[block_table_offset], ends.data(), std::span(ends).size_bytes());
  return buffer.size() < bytes.size() ? buffer : bytes;
}

bool is_encoded_row(const CommitHeader& header) {
  return as_bytes(header)[encoding_flag_offset] == encoding_flag;
}

std::string decode_row(std::string row) {
  if (row.size() < sizeof(CommitHeader)) return row;
  const auto header = copy_from_bytes<CommitHeader>(row);
  if (!is_encoded_row(header)) return row;
  const auto read_row = [&](std::size_t offset, std::size_t size) {
    return std::string_view(row).substr(offset, size);
  };
  const BlockTable table(header, row.size(), read_row);
  std::string bytes(as_bytes(header));
  bytes[encoding_flag_offset] = 0;
  table.decode_blocks(table.find_blocks(sizeof header, decoded_bytes_max), read_row, bytes);
  return bytes;
}

BlockTable::BlockTable(const CommitHeader& header, std::size_t row_size, RowReader read_row)
    : shard_(header.shard()), number_(header.number()) {
  if (row_size < block_table_offset) throw_corruption("its row is truncated");
  const std::size_t count = copy_from_bytes<BlockCount>(read_row(sizeof header, sizeof(BlockCount)));
  const std::size_t table_size = count * sizeof(BlockEnd);
  if (table_size > row_size - block_table_offset) throw_corruption("its row is truncated");
  blocks_.reserve(count);
  BlockEnd previous(sizeof header, block_table_offset + table_size);
  for (auto entries = read_row(block_table_offset, table_size); !entries.empty();
       entries.remove_prefix(sizeof(BlockEnd))) {
    const auto end = copy_from_bytes<BlockEnd>(entries);
    if (end.commit_offset <= previous.commit_offset || end.commit_offset > decoded_bytes_max ||
        end.row_offset <= previous.row_offset)
      throw_corruption("its block table is malformed");
    blocks_.emplace_back(previous.commit_offset, end.commit_offset - previous.commit_offset,
                         previous.row_offset, end.row_offset - previous.row_offset);
    previous = end;
  }
  if (previous.row_offset != row_size) throw_corruption("its blocks do not fill its row");
}

std::span<const Block> BlockTable::find_blocks(std::size_t commit_offset, std::size_t size) const {
  const auto next = std::ranges::upper_bound(blocks_, commit_offset, {}, &Block::commit_offset);
  if (next == blocks_.begin() || commit_offset >= next[-1].commit_offset + next[-1].frames_size)
    throw_corruption(fmt::format("it has no frame at byte {}", commit_offset));
  return {next - 1,
          std::ranges::lower_bound(next, blocks_.end(), commit_offset + size, {}, &Block::commit_offset)};
}

void BlockTable::decode_blocks(std::span<const Block> blocks, RowReader read_row, std::string& output) const {
  output.reserve(output.size() + blocks.back().commit_offset + blocks.back().frames_size -
                 blocks.front().commit_offset);
  for (const Block& block : blocks) {
    if (!decode_block(read_row(block.row_offset, block.encoded_size), block.commit_offset, block.frames_size,
                      output))
      throw_corruption(fmt::format("the block at byte {} cannot be decoded", block.commit_offset));
  }
}

void BlockTable::throw_corruption(std::string_view cause) const {
  throw CorruptionError(fmt::format("commit {} of shard {} is corrupt: {}", number_, shard_, cause));
}

}  // namespace waybill
