#include "tools/cli/input_file.hpp"

#include <fstream>
#include <system_error>

#include <fcntl.h>

#include "actors/executors/command/file_descriptor.hpp"
#include "events/support/content_type.hpp"
#include "events/support/json/document.hpp"
#include "events/support/limits.hpp"

namespace waybill::cli {

std::string read_input_file(const std::string& path, std::size_t bytes_max) {
  const FileDescriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  char chunk[65536];
  for (ssize_t size = 1; size > 0;) {
    size = file.get() < 0 ? -1 : read(file.get(), chunk, sizeof chunk);
    if (size < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + path);
    bytes.append(chunk, size);
    if (bytes.size() > bytes_max) {
      throw std::runtime_error(path + " has over " + std::to_string(bytes_max / limits::mib) +
                               " MiB; split it");
    }
  }
  return bytes;
}

std::string select_content_type(const Arguments& arguments, const std::filesystem::path& file) {
  std::string prefix;
  if (std::error_code ignored; std::filesystem::is_regular_file(file, ignored)) {
    prefix.resize(content_prefix_bytes);
    prefix.resize(std::ifstream(file, std::ios::binary).read(prefix.data(), std::ssize(prefix)).gcount());
  }
  return arguments.get_string("--content-type", guess_content_type(file, prefix));
}

std::string read_json_argument(const Arguments& arguments, const std::string& name) {
  if (!arguments.has(name)) return {};
  std::string text = arguments.get_string(name);
  if (text == "-" || text.starts_with('@')) {
    text = read_input_file(text == "-" ? text : text.substr(1), limits::body_bytes_max);
  }
  try {
    return std::string(json::Document(text, name).root().get_raw_json());
  } catch (const RequestError& request_error) {
    const bool is_plain_text = request_error.code == "bad_json" && text.find_first_of("{[\"") == text.npos;
    throw UsageError(is_plain_text ? name + " must be JSON; text needs quotes of its own, as in '\"hello\"'"
                                   : request_error.what());
  }
}

}  // namespace waybill::cli
