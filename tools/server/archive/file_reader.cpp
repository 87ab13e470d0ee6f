#include "tools/server/archive/file_reader.hpp"

#include <algorithm>
#include <fstream>

#include <fmt/format.h>
#include <zstd.h>

#include "tools/server/archive/partial_journal.hpp"

namespace waybill::archive {
namespace {

std::unique_ptr<std::istream> open_input_file(const std::filesystem::path& path) {
  auto input = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*input) throw std::system_error(errno, std::generic_category(), "cannot open " + path.string());
  return input;
}

/// Consumes `count` values from the start of `bytes`, which must have them.
template <class Value>
std::vector<Value> consume_values(std::string_view& bytes, std::size_t count) {
  std::vector<Value> values(count);
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(values.data()), count * sizeof(Value)));
  return values;
}

}  // namespace

FileReader::FileReader(const std::filesystem::path& directory, const FileName& name)
    : FileReader(open_input_file(directory / name.to_string()), name) {}

FileReader::FileReader(std::unique_ptr<std::istream> input, const FileName& name)
    : input_(std::move(input)), name_(name) {
  read_index();
}

void FileReader::read_index() {
  const std::int64_t file_size = input_->seekg(0, std::ios::end).tellg();
  if (file_size < std::int64_t{sizeof trailer_}) throw_corruption("it is truncated");
  read_bytes(file_size - sizeof trailer_, sizeof trailer_)
      .copy(reinterpret_cast<char*>(&trailer_), sizeof trailer_);
  if (trailer_.magic != file_magic) throw_corruption("it is truncated, or its trailer is invalid");
  if (trailer_.format != file_format) {
    throw_corruption(
        fmt::format("it has format {}, and this waybill reads only {}", trailer_.format, file_format));
  }
  const std::int64_t index_size = sizeof(SkippableFrameHeader) + trailer_.block_count * sizeof(BlockEntry) +
                                  trailer_.erased_task_count * sizeof(TaskId) +
                                  trailer_.key_count * sizeof(std::uint32_t) + sizeof trailer_;
  if (index_size > file_size) throw_corruption("its index is larger than the file");
  const std::string index = read_bytes(file_size - index_size, index_size);
  std::string_view remaining(index.data(), index.size() - sizeof trailer_.checksum);
  if (static_cast<std::uint32_t>(fast_hash(remaining, name_.nonce)) != trailer_.checksum)
    throw_corruption("its index does not match its checksum");

  remaining.remove_prefix(sizeof(SkippableFrameHeader));
  blocks_ = consume_values<BlockEntry>(remaining, trailer_.block_count);
  erased_tasks_ = consume_values<TaskId>(remaining, trailer_.erased_task_count);
  keys_ = consume_values<std::uint32_t>(remaining, trailer_.key_count);

  std::int64_t offset = 0;
  CommitNumber last_commit = 0;
  for (const BlockEntry& block : blocks_) {
    if (block.first_commit <= last_commit || block.last_commit < block.first_commit ||
        get_commit_window(block.first_commit) != get_commit_window(block.last_commit) ||
        block.size > block_bytes_max) {
      throw_corruption(fmt::format("the entry of block {} is invalid", block_offsets_.size()));
    }
    block_offsets_.push_back(std::exchange(offset, offset + block.compressed_size));
    last_commit = block.last_commit;
  }
  if (offset + index_size != file_size) throw_corruption("its size does not match its index");
  if (blocks_.empty() || blocks_.front().first_commit != name_.first_commit ||
      last_commit != name_.last_commit)
    throw_corruption("its commits do not match its name");
}

SearchIndex FileReader::get_search_index() const {
  return {trailer_.first_task, trailer_.last_task, {keys_.begin(), keys_.end()}};
}

std::optional<std::size_t> FileReader::find_block(CommitNumber number) const {
  const auto block = std::ranges::lower_bound(blocks_, number, {}, &BlockEntry::last_commit);
  if (block == blocks_.end() || block->first_commit > number) return std::nullopt;
  return block - blocks_.begin();
}

std::vector<CommitPtr> FileReader::read_block(std::size_t block_index) {
  const BlockEntry& block = blocks_[block_index];
  const std::string compressed = read_bytes(block_offsets_[block_index], block.compressed_size);
  try {
    if (fast_hash(compressed) != block.checksum) throw CorruptionError("it does not match its checksum");
    std::string bytes(block.size, 0);
    if (ZSTD_decompress(bytes.data(), bytes.size(), compressed.data(), compressed.size()) != bytes.size())
      throw CorruptionError("it does not decompress to its size");
    std::vector<CommitPtr> commits = parse_block(bytes);
    if (commits.empty() || commits.front()->number() != block.first_commit ||
        commits.back()->number() != block.last_commit || commits.front()->shard() != name_.shard) {
      throw CorruptionError("its commits do not match the index");
    }
    return commits;
  } catch (const CorruptionError& error) {
    throw_corruption(fmt::format("block {}: {}", block_index, error.what()));
  }
}

std::string FileReader::read_bytes(std::uint64_t offset, std::size_t size) {
  std::string bytes(size, 0);
  if (!input_->seekg(offset).read(bytes.data(), size))
    throw_corruption(fmt::format("{} bytes at offset {} are unreadable", size, offset));
  return bytes;
}

void FileReader::throw_corruption(std::string_view cause) const {
  throw CorruptionError(fmt::format("the archive file {} is corrupt: {}", name_.to_string(), cause));
}

CommitPtr find_commit(std::span<const CommitPtr> block, CommitNumber number) {
  const auto found = std::ranges::lower_bound(block, number, {}, &Commit::number);
  return found != block.end() && (*found)->number() == number ? *found : nullptr;
}

std::vector<CommitPtr> parse_block(std::string_view bytes) {
  std::vector<CommitPtr> commits;
  while (!bytes.empty()) {
    const std::uint64_t size =
        bytes.size() < sizeof(std::uint64_t) ? UINT64_MAX : consume_values<std::uint64_t>(bytes, 1).front();
    if (size > bytes.size()) throw CorruptionError("a commit runs past the end of the block");
    CommitPtr commit = open_partial_commit(std::string(bytes.substr(0, size)));
    if (!commits.empty() &&
        (commit->number() <= commits.back()->number() || commit->shard() != commits.back()->shard())) {
      throw CorruptionError(fmt::format("commit {} is out of order", commit->number()));
    }
    commits.push_back(std::move(commit));
    bytes.remove_prefix(size);
  }
  return commits;
}

}  // namespace waybill::archive
