#include "events/calendar/zone.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <cctz/time_zone.h>
#include <fmt/core.h>

#include "events/support/request_error.hpp"
#include "events/support/text.hpp"

namespace waybill {
namespace {

constexpr std::size_t zone_bytes_max = 64;

/// cctz opens any path that it is given. Each part of an IANA name begins with a capital, which also rules
/// out `localtime`, whose meaning differs from node to node.
bool is_zone_name(std::string_view name) {
  char previous = '/';
  for (const char character : name) {
    const bool is_allowed =
        previous == '/' ? absl::ascii_isupper(character)
                        : absl::ascii_isalnum(character) || std::string_view("/_+-").contains(character);
    if (!is_allowed) return false;
    previous = character;
  }
  return name.size() <= zone_bytes_max;
}

std::filesystem::path get_zone_directory() {
  const char* directory = std::getenv("TZDIR");
  return directory && *directory ? directory : "/usr/share/zoneinfo";
}

/// cctz caches every name that it looks up, so unknown names must not reach it.
bool is_installed_zone(std::string_view name) {
  return is_zone_name(name) && ::access((get_zone_directory() / name).c_str(), R_OK) == 0;
}

/// Returns the name of the entry of `directory` that equals `name` apart from letter case.
std::optional<std::string> find_entry_ignoring_case(const std::filesystem::path& directory,
                                                    const std::string& name) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(directory, ignored)) {
    if (std::string file_name = entry.path().filename(); absl::EqualsIgnoreCase(file_name, name))
      return file_name;
  }
  return std::nullopt;
}

}  // namespace

std::string normalize_zone_name(std::string_view name) {
  if (absl::EqualsIgnoreCase(std::string(name), "UTC")) return "UTC";
  if (name.size() > zone_bytes_max || name.contains("//") || is_installed_zone(name))
    return std::string(name);
  std::filesystem::path normalized;
  for (const std::filesystem::path& segment : std::filesystem::path(name)) {
    const auto entry = find_entry_ignoring_case(get_zone_directory() / normalized, segment);
    if (!entry) return std::string(name);
    normalized /= *entry;
  }
  return normalized;
}

cctz::time_zone find_zone(std::string_view name, std::string_view field_prefix) {
  cctz::time_zone zone = cctz::utc_time_zone();
  const std::string normalized = normalize_zone_name(name);
  if (name.empty() || normalized == "UTC") return zone;
  if (is_installed_zone(normalized) && cctz::load_time_zone(normalized, &zone)) return zone;
  throw make_invalid_field(
      fmt::format("{}zone", field_prefix),
      fmt::format("\"{}\" is not a known time zone; use an IANA name such as Europe/Berlin",
                  to_valid_utf8(name, zone_bytes_max)));
}

void check_zone(std::string_view name) { find_zone(name); }

std::optional<Timestamp> parse_time_in_zone(std::string_view text, std::string_view zone) {
  if (const auto exact = parse_time(text)) return exact;
  std::string local(text);
  std::ranges::replace(local, '/', '-');
  const auto local_time = parse_time(local + "Z");
  if (!local_time) return std::nullopt;

  const auto second = std::chrono::floor<cctz::seconds>(std::chrono::milliseconds(*local_time)).count();
  const auto instant = cctz::convert(cctz::civil_second() + second, find_zone(zone));
  const Timestamp time = *local_time + (instant.time_since_epoch().count() - second) * 1000;
  return time > timestamp_max ? std::nullopt : std::optional(time);
}

std::string format_time_in_zone(Timestamp time, std::string_view zone) {
  const cctz::time_point<std::chrono::milliseconds> instant{std::chrono::milliseconds(time)};
  return cctz::format("%a %Y-%m-%d %H:%M:%S %Z", instant, find_zone(zone));
}

}  // namespace waybill
