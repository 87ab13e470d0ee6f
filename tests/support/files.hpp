// Temporary directories and file helpers.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace waybill::test {

/// An empty directory that the destructor removes.
class TempDirectory {
 public:
  TempDirectory();
  TempDirectory(const TempDirectory&) = delete;
  ~TempDirectory();

  const std::filesystem::path& path() const { return path_; }
  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

/// Returns an empty string if `file` does not exist.
std::string read_file(const std::filesystem::path& file);

}  // namespace waybill::test
