// IANA time zones, and the parsing and formatting of local times.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "events/support/time.hpp"

namespace cctz {
class time_zone;
}

namespace waybill {

/// Returns the time zone database's spelling of `name`, which may be in any letter case. An unknown name is
/// returned unchanged.
std::string normalize_zone_name(std::string_view name);
/// Ignores letter case. An empty name is UTC. Throws a RequestError that names `field_prefix` + `zone`.
cctz::time_zone find_zone(std::string_view name, std::string_view field_prefix = "");
void check_zone(std::string_view name);

/// Accepts RFC 3339, or the local time `2027-03-14T02:30:00` or `2027/03/14 02:30:00`, with optional seconds.
/// A skipped local time is the instant after the gap; a repeated one is its first occurrence.
std::optional<Timestamp> parse_time_in_zone(std::string_view text, std::string_view zone);
/// For display: `Sun 2027-03-14 03:00:00 EDT`.
std::string format_time_in_zone(Timestamp time, std::string_view zone);

}  // namespace waybill
