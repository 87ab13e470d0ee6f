// The local times that a cron expression, or a schedule's lists, match.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace waybill {

/// In each set, bit n stands for the value n.
struct CalendarFields {
  std::uint64_t seconds = 1;
  std::uint64_t minutes = 0;
  std::uint64_t hours = 0;
  std::uint64_t days_of_month = 0;
  bool last_day_of_month = false;
  std::uint64_t months = 0;
  /// For each day of the week from Sunday: which of them in a month, from 1 to 5, or `last_week`.
  std::array<std::uint8_t, 7> weeks = {};
  /// A day matches if its date or its day of the week does. Otherwise both must.
  bool either_day = false;
  /// It specifies an interval rather than fixed times, so it fires in both occurrences of a repeated hour.
  bool is_periodic = false;

  static constexpr int last_week = 6;
};

/// Throws a RequestError that names `field_prefix` + `cron`.
CalendarFields parse_cron(std::string_view cron, std::string_view field_prefix = "");

/// If a day field starts with a wildcard, as `*/2` does, and the other is restricted, Vixie cron requires
/// both to match and `parse_cron` either. Returns an error message for such a `cron`, to follow the field's
/// name.
std::optional<std::string> find_cron_ambiguity(std::string_view cron);

/// An empty list allows every value. `days_of_week` is 1 (Sunday) to 7.
struct CalendarLists {
  std::span<const std::uint8_t> minutes, hours, days_of_month, months, days_of_week;
};

/// Throws a RequestError that names the list.
CalendarFields make_calendar_fields(const CalendarLists& lists);

}  // namespace waybill
