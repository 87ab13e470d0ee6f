#include "events/inbound/file_selection.hpp"

#include <algorithm>
#include <array>

#include <absl/strings/match.h>
#include <fnmatch.h>

namespace waybill {

bool is_polled_file_name(const std::string& name, const std::string& pattern) {
  constexpr std::array temporary_suffixes{".part", ".partial", ".filepart", ".tmp", ".temp"};
  const auto has_suffix = [&](const char* suffix) { return absl::EndsWithIgnoreCase(name, suffix); };
  return !name.starts_with('.') && std::ranges::none_of(temporary_suffixes, has_suffix) &&
         (pattern.empty() || fnmatch(pattern.c_str(), name.c_str(), 0) == 0);
}

}  // namespace waybill
