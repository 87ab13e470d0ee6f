#include "tools/cli/crontab_times.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "events/calendar/calendar.hpp"
#include "events/calendar/fields.hpp"
#include "events/support/json/names.hpp"
#include "events/support/request_error.hpp"

namespace waybill::cli {
namespace {

struct CrontabFieldRange {
  int first;
  int size;
};
constexpr CrontabFieldRange crontab_field_ranges[] = {{0, 60}, {0, 24}, {1, 31}, {1, 12}, {0, 8}};
/// 22:00 to 03:59, the hours that the end of daylight saving repeats in one zone or another.
constexpr std::uint64_t repeatable_hours = 0b1100'0000'0000'0000'0000'1111;

/// `item` is one element of a field's list.
std::string convert_crontab_item(const std::string& item, CrontabFieldRange range,
                                 std::vector<std::string>& warnings) {
  if (item.contains('~'))
    throw make_invalid_request(fmt::format("\"{}\" is a random value; choose a number", make_excerpt(item)));
  const std::size_t slash = item.find('/');
  const std::string span = item.substr(0, slash);
  const bool is_last_day = absl::EndsWithIgnoreCase(span, "L") && !absl::EndsWithIgnoreCase(span, "JUL");
  const bool is_open_step = slash != item.npos && span != "*" && !span.contains('-');
  if (item.find_first_of("?#+") != item.npos || is_last_day || is_open_step) {
    throw make_invalid_request(
        fmt::format("\"{}\" is not valid in a crontab; a field has *, values and ranges, and a step only "
                    "after * or a range",
                    make_excerpt(item)));
  }
  int step = 0;
  if (slash == item.npos || !absl::SimpleAtoi(item.substr(slash + 1), &step) || step <= range.size)
    return item;
  warnings.push_back(
      fmt::format("the step of \"{}\" exceeds its field, so it matches only the first value, as in cron",
                  make_excerpt(item)));
  return fmt::format("{}/{}", span, range.size);
}

std::string format_crontab_values(std::uint64_t bits) {
  std::vector<int> values;
  for (int value = 0; value < 64; ++value) {
    if (bits >> value & 1) values.push_back(value);
  }
  return absl::StrJoin(values, ",");
}

}  // namespace

std::string convert_crontab_times(std::vector<std::string> fields, std::vector<std::string>& warnings) {
  if (fields.size() == 1) {
    if (absl::EqualsIgnoreCase(fields[0], "@reboot"))
      throw make_invalid_request("@reboot has no schedule; start the command with a systemd unit");
    parse_cron(fields[0]);
    return fields[0];
  }
  for (std::size_t index = 0; index < fields.size(); ++index) {
    std::vector<std::string> items = absl::StrSplit(fields[index], ',');
    for (std::string& item : items) item = convert_crontab_item(item, crontab_field_ranges[index], warnings);
    fields[index] = absl::StrJoin(items, ",");
  }
  const CalendarFields parsed = parse_cron(absl::StrJoin(fields, " "));

  // cron runs a job once in a repeated hour unless its minute or hour begins with *. A range or a step would
  // make waybill run it twice.
  std::string &minute = fields[0], &hour = fields[1], &day_of_month = fields[2], &day_of_week = fields[4];
  if (!minute.starts_with('*') && !hour.starts_with('*') && parsed.is_periodic &&
      (parsed.hours & repeatable_hours)) {
    minute = format_crontab_values(parsed.minutes);
    hour = format_crontab_values(parsed.hours);
  }
  // cron requires both day fields to match if either begins with *.
  if (parsed.either_day && (day_of_month.starts_with('*') || day_of_week.starts_with('*')))
    day_of_week.insert(0, "+");

  std::string expression = absl::StrJoin(fields, " ");
  if (!Calendar::from_cron(expression, "UTC").find_next_after(0))
    throw make_invalid_request(
        fmt::format("\"{}\" matches no date, so cron never runs it", make_excerpt(expression)));
  return expression;
}

}  // namespace waybill::cli
