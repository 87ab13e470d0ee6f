// Marks a directory in which this process must not create or change any file, although it could.
#pragma once

#include <filesystem>

namespace waybill {

/// While it exists, a read-only Database in the directory takes no locks and uses no `-shm` file, as on
/// read-only storage. No process may write that database meanwhile. Thread-safe.
class ImmutableDirectory {
 public:
  explicit ImmutableDirectory(const std::filesystem::path& directory);
  ImmutableDirectory(const ImmutableDirectory&) = delete;
  ~ImmutableDirectory();

  static bool is_marked(const std::filesystem::path& directory);

 private:
  const std::filesystem::path directory_;
};

}  // namespace waybill
