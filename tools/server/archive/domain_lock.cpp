#include "tools/server/archive/domain_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

#include "events/support/disk.hpp"
#include "tools/server/archive/file_name.hpp"

namespace waybill::archive {
namespace {

bool is_same_file(int descriptor, const std::filesystem::path& path) {
  struct stat opened{}, named{};
  return ::fstat(descriptor, &opened) == 0 && ::stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

DomainLock::DomainLock(std::filesystem::path directory, std::string_view domain)
    : directory_(std::move(directory)), domain_hash_(hash_domain(domain)) {}

DomainLock::~DomainLock() {
  if (descriptor_ < 0) return;
  ::unlink(make_path("lock").c_str());
  ::close(descriptor_);
}

bool DomainLock::try_lock() {
  const std::filesystem::path path = make_path("lock");
  const int descriptor = ::open(path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (descriptor < 0)
    throw std::system_error(errno, std::generic_category(), "cannot create " + path.string());
  const int error = ::flock(descriptor, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
  // The previous holder may have deleted the file since it was opened.
  if (error || !is_same_file(descriptor, path)) {
    ::close(descriptor);
    if (!error || error == EWOULDBLOCK) return false;
    throw std::system_error(error, std::generic_category(), "cannot lock " + path.string());
  }
  descriptor_ = descriptor;
  if (remove(get_temporary_path())) sync_to_disk(directory_);
  return true;
}

std::filesystem::path DomainLock::make_path(std::string_view extension) const {
  return directory_ / fmt::format("{:016x}.{}", domain_hash_, extension);
}

}  // namespace waybill::archive
