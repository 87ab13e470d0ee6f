#include "events/support/disk.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <system_error>

namespace waybill {

void sync_to_disk(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = descriptor >= 0 && ::fsync(descriptor) == 0 ? 0 : errno;
  if (descriptor >= 0) ::close(descriptor);
  if (error) throw std::system_error(error, std::generic_category(), "cannot sync " + path.string());
}

}  // namespace waybill
