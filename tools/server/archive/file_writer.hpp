// Writes one archive file, atomically.
#pragma once

#include <cstdio>
#include <memory>
#include <span>

#include "tools/server/archive/domain_lock.hpp"
#include "tools/server/archive/file_format.hpp"
#include "tools/server/archive/file_name.hpp"
#include "tools/server/archive/search_index.hpp"

namespace waybill::archive {

/// Every method throws std::system_error, naming the path, if a write fails.
class FileWriter {
 public:
  explicit FileWriter(const DomainLock& lock);
  /// Deletes the temporary file unless it was sealed.
  ~FileWriter();

  /// In ascending order.
  void add_commit(const Commit& commit);
  /// On return the file is durable and read-only, and has replaced any earlier file with that name.
  void seal(const FileName& name, std::span<const TaskId> erased_tasks = {});

 private:
  void write_block();
  void write_bytes(std::string_view bytes);
  [[noreturn]] void throw_write_error() const;

  std::filesystem::path temporary_path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  /// The last entry describes `block_`, if that is not empty.
  std::vector<BlockEntry> blocks_;
  std::string block_;
  SearchIndex search_index_;
};

}  // namespace waybill::archive
