// Prevents two servers from using the same data directory.
#pragma once

#include <filesystem>

namespace waybill {

/// Held until it is destroyed or the process exits. Child processes do not inherit it.
class DirectoryLock {
 public:
  /// `shared` creates and changes nothing, and so excludes a server only if the directory has its lock file.
  enum class Mode { exclusive, shared };

  /// Creates a missing `directory` with mode 0700. Throws, naming the holder's process id, if it is locked.
  explicit DirectoryLock(const std::filesystem::path& directory, Mode mode = Mode::exclusive);
  DirectoryLock(const DirectoryLock&) = delete;
  ~DirectoryLock();

 private:
  int descriptor_;
};

}  // namespace waybill
