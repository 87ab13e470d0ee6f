#include "events/support/immutable_directory.hpp"

#include <mutex>
#include <set>

namespace waybill {
namespace {

std::mutex immutable_directories_mutex;
std::multiset<std::filesystem::path> immutable_directories;

}  // namespace

ImmutableDirectory::ImmutableDirectory(const std::filesystem::path& directory)
    : directory_(weakly_canonical(directory)) {
  const std::lock_guard lock(immutable_directories_mutex);
  immutable_directories.insert(directory_);
}

ImmutableDirectory::~ImmutableDirectory() {
  const std::lock_guard lock(immutable_directories_mutex);
  immutable_directories.extract(directory_);
}

bool ImmutableDirectory::is_marked(const std::filesystem::path& directory) {
  const std::lock_guard lock(immutable_directories_mutex);
  return !immutable_directories.empty() && immutable_directories.contains(weakly_canonical(directory));
}

}  // namespace waybill
