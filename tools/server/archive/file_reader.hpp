// Reads one archive file.
#pragma once

#include <istream>
#include <memory>
#include <span>

#include "tools/server/archive/file_format.hpp"
#include "tools/server/archive/file_name.hpp"
#include "tools/server/archive/search_index.hpp"

namespace waybill::archive {

/// Every method throws CorruptionError, naming the file, if what it reads is corrupt.
class FileReader {
 public:
  /// Reads only the index. The file stays open, so a concurrent rewrite does not affect this reader.
  FileReader(const std::filesystem::path& directory, const FileName& name);
  FileReader(std::unique_ptr<std::istream> input, const FileName& name);

  const FileName& name() const { return name_; }
  /// In commit order.
  std::span<const BlockEntry> blocks() const { return blocks_; }
  /// The tasks that were erased after they were archived.
  std::span<const TaskId> erased_tasks() const { return erased_tasks_; }
  SearchIndex get_search_index() const;

  /// Returns the index of the block whose range includes `number`.
  std::optional<std::size_t> find_block(CommitNumber number) const;
  std::vector<CommitPtr> read_block(std::size_t block_index);

  [[noreturn]] void throw_corruption(std::string_view cause) const;

 private:
  void read_index();
  std::string read_bytes(std::uint64_t offset, std::size_t size);

  std::unique_ptr<std::istream> input_;
  FileName name_;
  Trailer trailer_;
  std::vector<BlockEntry> blocks_;
  std::vector<std::uint64_t> block_offsets_;
  std::vector<TaskId> erased_tasks_;
  std::vector<std::uint32_t> keys_;
};

/// Returns null if `block` lacks the commit.
CommitPtr find_commit(std::span<const CommitPtr> block, CommitNumber number);

/// Parses a decompressed block. Throws CorruptionError.
std::vector<CommitPtr> parse_block(std::string_view bytes);

}  // namespace waybill::archive
