#include "actors/executors/file_transfer/directory_listing.hpp"

#include <algorithm>
#include <ranges>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "actors/executors/file_transfer/remote_directory.hpp"

namespace waybill::delivery {

void add_directory_entry(std::vector<std::string>& names, std::string_view name) {
  constexpr std::size_t entry_bytes_max = 1024;
  if (names.size() == directory_entries_max) {
    throw TransferError(schema::FailureCause::unavailable,
                        fmt::format("the directory has over {} entries", directory_entries_max));
  }
  // Such a name could leave the directory, or inject an FTP command.
  if (name.empty() || name.size() > entry_bytes_max || name.contains('/') ||
      std::ranges::any_of(name, absl::ascii_iscntrl))
    return;
  names.emplace_back(name);
}

std::vector<std::string> parse_name_list(std::string_view listing) {
  std::vector<std::string> names;
  for (const auto line : listing | std::views::split('\n')) {
    std::string_view name(line);
    if (name.ends_with('\r')) name.remove_suffix(1);
    // Some servers prefix each name with its directory.
    add_directory_entry(names, name.substr(name.rfind('/') + 1));
  }
  return names;
}

std::optional<Timestamp> parse_modification_time(std::string_view line) {
  if (!line.starts_with("213 ") || line.size() < 18) return std::nullopt;
  const std::string_view time = line.substr(4);
  return parse_time(fmt::format("{}-{}-{}T{}:{}:{}Z", time.substr(0, 4), time.substr(4, 2), time.substr(6, 2),
                                time.substr(8, 2), time.substr(10, 2), time.substr(12)));
}

}  // namespace waybill::delivery
