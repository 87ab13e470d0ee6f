#include "events/journal/sqlite/directory_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <fstream>
#include <system_error>

#include <fmt/format.h>

namespace waybill {

DirectoryLock::DirectoryLock(const std::filesystem::path& directory, Mode mode) {
  const bool is_exclusive = mode == Mode::exclusive;
  const auto make_error = [&](std::error_code cause) {
    return std::system_error(cause, fmt::format("cannot use {} as the data directory", directory.string()));
  };
  std::error_code error;
  if (is_exclusive && std::filesystem::create_directories(directory, error)) {
    std::filesystem::permissions(directory, std::filesystem::perms::owner_all, error);
  }
  if (error) throw make_error(error);

  const auto file = directory / "lock";
  descriptor_ = ::open(file.c_str(), (is_exclusive ? O_CREAT | O_RDWR : O_RDONLY) | O_CLOEXEC, 0600);
  if (descriptor_ < 0 && !is_exclusive && errno == ENOENT) return;
  if (descriptor_ < 0) throw make_error({errno, std::generic_category()});
  if (::flock(descriptor_, (is_exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0) {
    error.assign(errno, std::generic_category());
    const bool is_held_shared = is_exclusive && ::flock(descriptor_, LOCK_SH | LOCK_NB) == 0;
    ::close(descriptor_);
    if (error != std::errc::operation_would_block) throw make_error(error);
    std::string holder_pid = "unknown";
    std::ifstream(file) >> holder_pid;
    throw std::runtime_error(
        fmt::format("the data directory {} is in use by another waybill ({}); stop that one, or choose "
                    "another directory with --data",
                    directory.string(), is_held_shared ? "serve --read-only" : "process " + holder_pid));
  }
  if (is_exclusive) std::ofstream(file) << ::getpid() << '\n';
}

DirectoryLock::~DirectoryLock() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

}  // namespace waybill
