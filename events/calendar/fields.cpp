#include "events/calendar/fields.hpp"

#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "events/support/request_error.hpp"

namespace waybill {
namespace {

constexpr std::size_t cron_bytes_max = 1024;
constexpr std::uint8_t every_week = 0b111110;

struct CronField {
  std::string_view name;
  int low;
  int high;
  /// Three letters for each value from `low`.
  std::string_view names = {};
};

constexpr CronField second_field{"second", 0, 59};
constexpr CronField minute_field{"minute", 0, 59};
constexpr CronField hour_field{"hour", 0, 23};
constexpr CronField date_field{"day of the month", 1, 31};
constexpr CronField month_field{"month", 1, 12, "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC"};
constexpr CronField weekday_field{"day of the week", 0, 7, "SUNMONTUEWEDTHUFRISAT"};

constexpr std::pair<std::string_view, std::string_view> cron_macros[] = {
    {"@YEARLY", "0 0 1 1 *"}, {"@ANNUALLY", "0 0 1 1 *"}, {"@MONTHLY", "0 0 1 * *"}, {"@WEEKLY", "0 0 * * 0"},
    {"@DAILY", "0 0 * * *"},  {"@MIDNIGHT", "0 0 * * *"}, {"@HOURLY", "0 * * * *"}};

std::uint64_t make_bit_range(int first, int last, int step = 1) {
  std::uint64_t bits = 0;
  for (int value = first; value <= last; value += step) bits |= std::uint64_t{1} << value;
  return bits;
}

bool is_wildcard(std::string_view text) { return text == "*" || text == "?"; }

/// Reads an expression that is in upper case.
class CronReader {
 public:
  explicit CronReader(std::string_view field_prefix) : field_prefix_(field_prefix) {}

  CalendarFields read(std::string_view cron) {
    if (cron.size() > cron_bytes_max)
      throw_invalid_cron(fmt::format("is longer than {} bytes", cron_bytes_max));
    if (cron.starts_with('@')) cron = expand_macro(cron);
    std::vector<std::string_view> parts = split(cron, " \t", absl::SkipEmpty());
    if (parts.size() != 5 && parts.size() != 6) {
      throw_invalid_cron(
          fmt::format("needs 5 fields (minute, hour, day of the month, month, day of the week), or 6 with "
                      "the second first, and has {}",
                      parts.size()));
    }
    if (parts.size() == 5) parts.insert(parts.begin(), "0");

    fields_.seconds = parse_list(parts[0], second_field);
    fields_.minutes = parse_list(parts[1], minute_field);
    fields_.hours = parse_list(parts[2], hour_field);
    for (const auto item : split(parts[3], ",")) read_date(item);
    fields_.months = parse_list(parts[4], month_field);
    const bool requires_both_days = parts[5].starts_with('+');
    for (const auto item : split(parts[5].substr(requires_both_days), ",")) read_weekday(item);
    fields_.either_day = !requires_both_days && !is_wildcard(parts[3]) && !is_wildcard(parts[5]);
    fields_.is_periodic = std::any_of(parts.begin(), parts.begin() + 3,
                                      [](auto part) { return part.find_first_of("*?/-") != part.npos; });
    return fields_;
  }

 private:
  template <class Keep = absl::AllowEmpty>
  static std::vector<std::string_view> split(std::string_view text, const char* separators, Keep keep = {}) {
    std::vector<std::string_view> items;
    for (const auto item :
         absl::StrSplit(absl::string_view(text.data(), text.size()), absl::ByAnyChar(separators), keep)) {
      items.emplace_back(item.data(), item.size());
    }
    return items;
  }

  [[noreturn]] void throw_invalid_cron(std::string_view reason) const {
    throw make_invalid_field(fmt::format("{}cron", field_prefix_), reason);
  }

  std::string_view expand_macro(std::string_view macro) const {
    for (const auto& [name, expression] : cron_macros) {
      if (name == macro) return expression;
    }
    throw_invalid_cron(
        "has an unknown macro; use @yearly, @annually, @monthly, @weekly, @daily, @midnight or @hourly");
  }

  int parse_value(std::string_view text, const CronField& field) const {
    for (std::size_t index = 0; index < field.names.size(); index += 3) {
      if (field.names.substr(index, 3) == text) return field.low + static_cast<int>(index / 3);
    }
    int number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{} || end != text.end() || text[0] == '-' || number < field.low ||
        number > field.high) {
      throw_invalid_cron(
          fmt::format("has \"{}\" as the {}; use {} to {}{}", text, field.name, field.low, field.high,
                      field.names.empty() ? "" : ", or the first three letters of its English name"));
    }
    return number;
  }

  /// `5`, `5-9` or `*`, each with or without a step.
  std::uint64_t parse_range(std::string_view item, const CronField& field) const {
    const auto slash = item.find('/');
    const std::string_view span = item.substr(0, slash);
    const bool stepped = slash != item.npos;
    // A longer step reads as "every 90 minutes", and would mean every hour.
    const int step =
        stepped ? parse_value(item.substr(slash + 1), {"step", 1, field.high - field.low + 1}) : 1;
    if (is_wildcard(span)) return make_bit_range(field.low, field.high, step);

    const auto dash = span.find('-', 1);
    const int first = parse_value(span.substr(0, dash), field);
    if (dash == span.npos) return make_bit_range(first, stepped ? field.high : first, step);
    int last = parse_value(span.substr(dash + 1), field);
    // Sunday is both 0 and 7, so SAT-SUN is the weekend.
    if (first > 0 && span.ends_with("-SUN")) last = field.high;
    if (last < first) {
      throw_invalid_cron(
          fmt::format("has the reversed range {} as the {}; write it as a list of two, such as {}-{},{}-{}",
                      span, field.name, first, field.high, field.low, last));
    }
    return make_bit_range(first, last, step);
  }

  std::uint64_t parse_list(std::string_view text, const CronField& field) const {
    std::uint64_t bits = 0;
    for (const auto item : split(text, ",")) bits |= parse_range(item, field);
    return bits;
  }

  void read_date(std::string_view item) {
    if (item == "L") {
      fields_.last_day_of_month = true;
    } else {
      fields_.days_of_month |= parse_range(item, date_field);
    }
  }

  void read_weekday(std::string_view item) {
    std::uint8_t weeks = every_week;
    std::uint64_t days = 0;
    if (const auto hash = item.find('#'); hash != item.npos) {
      weeks = 1 << parse_value(item.substr(hash + 1), {"week after #", 1, 5});
      days = 1 << parse_value(item.substr(0, hash), weekday_field);
    } else if (item.size() > 1 && item.ends_with('L')) {
      weeks = 1 << CalendarFields::last_week;
      days = 1 << parse_value(item.substr(0, item.size() - 1), weekday_field);
    } else {
      days = parse_range(item, weekday_field);
    }
    for (int day = 0; day <= 7; ++day) {
      if (days >> day & 1) fields_.weeks[day % 7] |= weeks;
    }
  }

  std::string_view field_prefix_;
  CalendarFields fields_;
};

std::uint64_t parse_value_list(std::span<const std::uint8_t> list, const CronField& field) {
  if (list.empty()) return make_bit_range(field.low, field.high);
  std::uint64_t bits = 0;
  for (const int value : list) {
    if (value < field.low || value > field.high) {
      throw make_invalid_field(field.name,
                               fmt::format("holds {}; use {} to {}", value, field.low, field.high));
    }
    bits |= std::uint64_t{1} << value;
  }
  return bits;
}

bool starts_with_wildcard(std::string_view text) { return is_wildcard(text.substr(0, 1)); }

/// Replaces a leading wildcard with the field's explicit range: `*/2` becomes `1-31/2`.
std::string expand_leading_wildcard(const std::string& text, const CronField& field) {
  return starts_with_wildcard(text) ? fmt::format("{}-{}{}", field.low, field.high, text.substr(1)) : text;
}

}  // namespace

std::optional<std::string> find_cron_ambiguity(std::string_view cron) {
  if (!parse_cron(cron).either_day) return std::nullopt;
  std::vector<std::string> parts =
      absl::StrSplit(std::string(cron), absl::ByAnyChar(" \t\n\v\f\r"), absl::SkipEmpty());
  const std::string day_of_month = parts.end()[-3];
  const std::string day_of_week = parts.back();
  if (!starts_with_wildcard(day_of_month) && !starts_with_wildcard(day_of_week)) return std::nullopt;

  const auto format_with_days = [&](const std::string& month_days, const std::string& week_days) {
    parts.end()[-3] = month_days;
    parts.back() = week_days;
    return fmt::to_string(fmt::join(parts, " "));
  };
  const std::string both_fields = day_of_month == "*/1"  ? format_with_days("*", day_of_week)
                                  : day_of_week == "*/1" ? format_with_days(day_of_month, "*")
                                                         : format_with_days(day_of_month, "+" + day_of_week);
  const std::string either_field = format_with_days(expand_leading_wildcard(day_of_month, date_field),
                                                    expand_leading_wildcard(day_of_week, weekday_field));
  return fmt::format(
      "is ambiguous: cron implementations disagree on how the day of the month {} combines with the day of "
      "the week {}. "
      "Write \"{}\" for days that match both, as in Vixie cron, or \"{}\" for days that match either",
      day_of_month, day_of_week, both_fields, either_field);
}

CalendarFields parse_cron(std::string_view cron, std::string_view field_prefix) {
  return CronReader(field_prefix)
      .read(absl::AsciiStrToUpper(absl::StripAsciiWhitespace({cron.data(), cron.size()})));
}

CalendarFields make_calendar_fields(const CalendarLists& lists) {
  if (lists.minutes.empty())
    throw make_invalid_field("minutes", "must be given with the other lists, such as [0]");
  CalendarFields fields;
  fields.minutes = parse_value_list(lists.minutes, {"minutes", 0, 59});
  fields.hours = parse_value_list(lists.hours, {"hours", 0, 23});
  fields.days_of_month = parse_value_list(lists.days_of_month, {"days_of_month", 1, 31});
  fields.months = parse_value_list(lists.months, {"months", 1, 12});
  const std::uint64_t days = parse_value_list(lists.days_of_week, {"days_of_week", 1, 7});
  for (int day = 0; day < 7; ++day) fields.weeks[day] = days >> (day + 1) & 1 ? every_week : 0;
  fields.is_periodic = lists.hours.empty();
  return fields;
}

}  // namespace waybill
