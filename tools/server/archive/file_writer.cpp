#include "tools/server/archive/file_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <zstd.h>

#include "events/support/disk.hpp"

namespace waybill::archive {
namespace {

constexpr int compression_level = 6;

}  // namespace

FileWriter::FileWriter(const DomainLock& lock) : temporary_path_(lock.get_temporary_path()) {
  const int descriptor = ::open(temporary_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0400);
  if (descriptor < 0) throw_write_error();
  file_.reset(::fdopen(descriptor, "w"));
  if (!file_) throw_write_error();
}

FileWriter::~FileWriter() { ::unlink(temporary_path_.c_str()); }

void FileWriter::add_commit(const Commit& commit) {
  const CommitNumber number = commit.number();
  if (!block_.empty() && (block_.size() >= block_bytes_target ||
                          get_commit_window(number) != get_commit_window(blocks_.back().first_commit))) {
    write_block();
  }
  if (block_.empty()) blocks_.push_back({.first_commit = number});
  blocks_.back().last_commit = number;
  block_.append(as_bytes(std::uint64_t{commit.bytes().size()})).append(commit.bytes());
  search_index_.add_commit(commit);
}

void FileWriter::write_block() {
  std::string compressed(ZSTD_compressBound(block_.size()), 0);
  const std::size_t size =
      ZSTD_compress(compressed.data(), compressed.size(), block_.data(), block_.size(), compression_level);
  if (ZSTD_isError(size)) throw std::runtime_error(std::string("zstd failed: ") + ZSTD_getErrorName(size));
  compressed.resize(size);
  write_bytes(compressed);
  blocks_.back().compressed_size = size;
  blocks_.back().size = block_.size();
  blocks_.back().checksum = fast_hash(compressed);
  block_.clear();
}

void FileWriter::seal(const FileName& name, std::span<const TaskId> erased_tasks) {
  write_block();
  std::string index;
  for (const BlockEntry& block : blocks_) index.append(as_bytes(block));
  for (const TaskId id : erased_tasks) index.append(as_bytes(id));
  for (const std::uint32_t key : search_index_.keys) index.append(as_bytes(key));
  index.append(as_bytes(Trailer{search_index_.first_task, search_index_.last_task,
                                static_cast<std::uint32_t>(blocks_.size()),
                                static_cast<std::uint32_t>(erased_tasks.size()),
                                static_cast<std::uint32_t>(search_index_.keys.size())}));
  index.insert(0, as_bytes(SkippableFrameHeader{.size = static_cast<std::uint32_t>(index.size())}));
  index.resize(index.size() - sizeof Trailer::checksum);
  write_bytes(index);
  write_bytes(as_bytes(static_cast<std::uint32_t>(fast_hash(index, name.nonce))));

  if (std::fflush(file_.get()) != 0 || ::fsync(::fileno(file_.get())) != 0) throw_write_error();
  const std::filesystem::path directory = temporary_path_.parent_path();
  rename(temporary_path_, directory / name.to_string());
  sync_to_disk(directory);
}

void FileWriter::write_bytes(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) throw_write_error();
}

void FileWriter::throw_write_error() const {
  throw std::system_error(errno, std::generic_category(), "cannot write " + temporary_path_.string());
}

}  // namespace waybill::archive
