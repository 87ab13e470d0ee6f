#include "tools/cli/cursor_file.hpp"

#include <fstream>
#include <system_error>

#include "events/support/disk.hpp"

namespace waybill::cli {

std::string load_cursor(const std::filesystem::path& path) {
  if (!exists(path)) return {};
  std::string cursor;
  // Starting at the current position instead would skip events, and overwrite an unrelated file.
  if (!(std::ifstream(path) >> cursor) || cursor.find_first_not_of("0123456789abcdef.") != cursor.npos)
    throw std::runtime_error(path.string() + " holds no cursor; delete it, or pass another --cursor-file");
  return cursor;
}

void save_cursor(const std::filesystem::path& path, const std::string& cursor) {
  const std::filesystem::path temporary_path = path.string() + ".new";
  if (!(std::ofstream(temporary_path) << cursor << '\n' << std::flush))
    throw std::system_error(errno, std::generic_category(), "cannot write " + temporary_path.string());
  // The directory is not synced: after a power failure, an older cursor only repeats events.
  sync_to_disk(temporary_path);
  rename(temporary_path, path);
}

}  // namespace waybill::cli
