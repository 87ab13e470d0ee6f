#include "events/support/secret_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <system_error>

#include <absl/strings/escaping.h>

#include "events/support/disk.hpp"
#include "events/support/random.hpp"

namespace waybill {
namespace {

constexpr std::size_t secret_random_bytes = 32;

void write_private_file(const std::filesystem::path& path, std::string_view bytes) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  const bool is_written =
      descriptor >= 0 && write(descriptor, bytes.data(), bytes.size()) == std::ssize(bytes);
  const int error_number = errno;
  if (descriptor >= 0) close(descriptor);
  if (!is_written)
    throw std::system_error(error_number, std::generic_category(), "cannot write " + path.string());
}

}  // namespace

std::string generate_secret() { return absl::BytesToHexString(generate_random_bytes(secret_random_bytes)); }

std::string load_secret(const std::filesystem::path& file) {
  std::string secret;
  if (exists(file) && !(std::ifstream(file) >> secret))
    throw std::runtime_error(file.string() + " is empty or cannot be read");
  return secret;
}

std::string load_or_create_secret(const std::filesystem::path& file) {
  if (!exists(file)) {
    const std::filesystem::path temporary_path = file.string() + ".new";
    remove(temporary_path);
    write_private_file(temporary_path, generate_secret() + "\n");
    sync_to_disk(temporary_path);
    rename(temporary_path, file);
    sync_to_disk(absolute(file).parent_path());
  }
  return load_secret(file);
}

}  // namespace waybill
