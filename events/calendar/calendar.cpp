#include "events/calendar/calendar.hpp"

#include <algorithm>
#include <bit>

#include <cctz/time_zone.h>

#include "events/calendar/fields.hpp"
#include "events/calendar/zone.hpp"

namespace waybill {
namespace {

using Instant = cctz::time_point<cctz::seconds>;
using LocalTime = cctz::civil_second;
using ZoneLookup = cctz::time_zone::civil_lookup;

/// The rarest day is 29 February on one day of the week, which can be 40 years from the last.
constexpr int months_searched = 41 * 12;
constexpr std::uint64_t every_hour = (1 << 24) - 1;

Instant to_instant(Timestamp time) {
  return Instant(std::chrono::floor<cctz::seconds>(std::chrono::milliseconds(time)));
}
Timestamp to_timestamp(Instant instant) { return instant.time_since_epoch().count() * 1000; }

bool has_bit(std::uint64_t bits, int value) { return bits >> value & 1; }
/// The lowest member from `value` on, or 64.
int find_first_bit_from(std::uint64_t bits, int value) { return std::countr_zero(bits >> value << value); }
int count_bits_below(std::uint64_t bits, int value) {
  return std::popcount(bits & ((std::uint64_t{1} << value) - 1));
}

std::uint64_t get_matching_days(const CalendarFields& fields, cctz::civil_month month) {
  const cctz::civil_day first(month);
  const int length = static_cast<int>(cctz::civil_day(month + 1) - first);
  // cctz counts from Monday.
  const int first_weekday = static_cast<int>(cctz::get_weekday(first)) + 1;
  std::uint64_t days = 0;
  for (int day = 1; day <= length; ++day) {
    const bool by_date = has_bit(fields.days_of_month, day) || (fields.last_day_of_month && day == length);
    const std::uint8_t weeks = fields.weeks[(first_weekday + day - 1) % 7];
    const bool by_week =
        has_bit(weeks, (day + 6) / 7) || (day + 7 > length && has_bit(weeks, fields.last_week));
    if (fields.either_day ? by_date || by_week : by_date && by_week) days |= std::uint64_t{1} << day;
  }
  return days;
}

/// The first match from `from` to the end of its day.
std::optional<LocalTime> find_first_match_that_day(const CalendarFields& fields, LocalTime from) {
  for (int hour = find_first_bit_from(fields.hours, from.hour()); hour < 24;
       hour = find_first_bit_from(fields.hours, hour + 1)) {
    const bool same_hour = hour == from.hour();
    for (int minute = find_first_bit_from(fields.minutes, same_hour ? from.minute() : 0); minute < 60;
         minute = find_first_bit_from(fields.minutes, minute + 1)) {
      const int second =
          find_first_bit_from(fields.seconds, same_hour && minute == from.minute() ? from.second() : 0);
      if (second < 60) return LocalTime(from.year(), from.month(), from.day(), hour, minute, second);
    }
  }
  return std::nullopt;
}

std::optional<LocalTime> find_first_match(const CalendarFields& fields, LocalTime from) {
  for (int searched = 0; searched < months_searched; ++searched) {
    const cctz::civil_month month(from);
    const std::uint64_t days = has_bit(fields.months, month.month()) ? get_matching_days(fields, month) : 0;
    for (int day = find_first_bit_from(days, from.day()); day <= 31;
         day = find_first_bit_from(days, day + 1)) {
      const LocalTime start = day == from.day() ? from : LocalTime(month.year(), month.month(), day);
      if (const auto match = find_first_match_that_day(fields, start)) return match;
    }
    from = month + 1;
  }
  return std::nullopt;
}

/// How many times of day match, up to and including that of `local_time`.
int count_matches_that_day_until(const CalendarFields& fields, LocalTime local_time) {
  const int each_minute = std::popcount(fields.seconds);
  int count = count_bits_below(fields.hours, local_time.hour()) * std::popcount(fields.minutes) * each_minute;
  if (!has_bit(fields.hours, local_time.hour())) return count;
  count += count_bits_below(fields.minutes, local_time.minute()) * each_minute;
  if (!has_bit(fields.minutes, local_time.minute())) return count;
  return count + count_bits_below(fields.seconds, local_time.second() + 1);
}

}  // namespace

struct Calendar::Rules {
  CalendarFields fields;
  cctz::time_zone zone;

  std::optional<Instant> find_next_after(Instant after) const {
    LocalTime from = cctz::convert(after, zone) + 1;
    if (const ZoneLookup current = zone.lookup(from - 1); current.kind == ZoneLookup::REPEATED) {
      // The local times from `begin` up to `end` occur twice.
      const LocalTime begin = cctz::convert(current.trans, zone);
      const LocalTime end = begin + (current.post - current.pre).count();
      if (after < current.trans) {
        if (const auto match = find_first_match(fields, from); match && *match < end)
          return zone.lookup(*match).pre;
        from = begin;
      }
      if (fields.is_periodic) {
        if (const auto match = find_first_match(fields, from); match && *match < end)
          return zone.lookup(*match).post;
      }
      from = end;
    }
    while (const auto match = find_first_match(fields, from)) {
      const ZoneLookup target = zone.lookup(*match);
      if (target.kind != ZoneLookup::SKIPPED) return target.pre;
      if (fields.hours != every_hour) return target.trans;
      from = cctz::convert(target.trans, zone);
    }
    return std::nullopt;
  }
};

Calendar Calendar::from_cron(std::string_view cron, std::string_view zone, std::string_view field_prefix) {
  return from_fields(parse_cron(cron, field_prefix), zone, field_prefix);
}

Calendar Calendar::from_fields(const CalendarFields& fields, std::string_view zone,
                               std::string_view field_prefix) {
  Calendar calendar;
  calendar.rules_ = std::make_shared<Rules>(Rules{fields, find_zone(zone, field_prefix)});
  return calendar;
}

std::optional<Timestamp> Calendar::find_next_after(Timestamp after) const {
  const auto next = rules_->find_next_after(to_instant(after));
  if (!next || to_timestamp(*next) > timestamp_max) return std::nullopt;
  return to_timestamp(*next);
}

std::uint64_t Calendar::count_between(Timestamp after, Timestamp until) const {
  const Instant last = to_instant(until);
  std::uint64_t count = 0;
  for (auto at = rules_->find_next_after(to_instant(after)); at && *at <= last;
       at = rules_->find_next_after(*at)) {
    ++count;
    // The rest of the day is counted in one step, unless the UTC offset changes in it.
    const auto current = rules_->zone.lookup(*at);
    const Instant stop =
        std::min(last, *at + cctz::seconds(LocalTime(cctz::civil_day(current.cs) + 1) - current.cs - 1));
    const auto target = rules_->zone.lookup(stop);
    // An instant that substitutes for a skipped local time can lie in a day that does not match.
    const bool day_matches =
        has_bit(rules_->fields.months, current.cs.month()) &&
        has_bit(get_matching_days(rules_->fields, cctz::civil_month(current.cs)), current.cs.day());
    if (target.offset != current.offset || !day_matches) continue;
    count += count_matches_that_day_until(rules_->fields, target.cs) -
             count_matches_that_day_until(rules_->fields, current.cs);
    at = stop;
  }
  return count;
}

}  // namespace waybill
