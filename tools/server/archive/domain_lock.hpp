// Gives one operation, on any node, the right to write a domain's archive files.
#pragma once

#include <filesystem>

namespace waybill::archive {

/// A lock file in the archive directory. A process that exits releases its lock.
class DomainLock {
 public:
  DomainLock(std::filesystem::path directory, std::string_view domain);
  DomainLock(const DomainLock&) = delete;
  ~DomainLock();

  /// Returns false if another operation has the lock. Otherwise also deletes the temporary file of one that
  /// crashed. Throws std::system_error if the directory is not writable.
  bool try_lock();

  const std::filesystem::path& directory() const { return directory_; }
  std::uint64_t domain_hash() const { return domain_hash_; }
  /// Where the lock's holder writes a file before renaming it.
  std::filesystem::path get_temporary_path() const { return make_path("tmp"); }

 private:
  std::filesystem::path make_path(std::string_view extension) const;

  std::filesystem::path directory_;
  std::uint64_t domain_hash_;
  /// -1 unless the lock is held.
  int descriptor_ = -1;
};

}  // namespace waybill::archive
