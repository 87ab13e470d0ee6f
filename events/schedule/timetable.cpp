#include "events/schedule/timetable.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "events/calendar/fields.hpp"
#include "events/calendar/zone.hpp"
#include "events/support/request_error.hpp"

namespace waybill {
namespace {

using schema::ScheduleType;

/// The name of the first list that is given, or empty.
std::string_view find_first_list(const schema::ScheduleT& schedule) {
  if (!schedule.minutes.empty()) return "minutes";
  if (!schedule.hours.empty()) return "hours";
  if (!schedule.days_of_month.empty()) return "days_of_month";
  if (!schedule.months.empty()) return "months";
  return schedule.days_of_week.empty() ? "" : "days_of_week";
}

Calendar make_calendar(const schema::ScheduleT& schedule) {
  if (!schedule.cron.empty()) return Calendar::from_cron(schedule.cron, schedule.zone);
  return Calendar::from_fields(make_calendar_fields({schedule.minutes, schedule.hours, schedule.days_of_month,
                                                     schedule.months, schedule.days_of_week}),
                               schedule.zone);
}

void check_field_type(bool is_set, std::string_view field, ScheduleType owner, ScheduleType type) {
  if (!is_set || owner == type) return;
  throw make_invalid_field(field, fmt::format("is for the type {}; omit it from a schedule whose type is {}",
                                              EnumNameScheduleType(owner), EnumNameScheduleType(type)));
}

}  // namespace

Timetable::Timetable(const schema::ScheduleT& schedule, Timestamp first_run)
    : first_(schedule.start.value_or(0)), last_(schedule.end.value_or(timestamp_max)) {
  switch (schedule.type) {
    case ScheduleType::once:
      // EntityState uses 0 for never.
      first_ = last_ = std::max<Timestamp>(schedule.at.value_or(0), 1);
      break;
    case ScheduleType::repeat:
      first_ = first_run;
      interval_ = schedule.interval_ms;
      break;
    case ScheduleType::complex:
      calendar_ = make_calendar(schedule);
      if (!schedule.start) first_ = -timestamp_max;
      break;
  }
}

std::optional<Timestamp> Timetable::find_next_after(Timestamp after) const {
  std::optional<Timestamp> next = first_;
  if (calendar_) {
    next = calendar_->find_next_after(std::max(after, first_ - 1));
  } else if (after >= first_) {
    next = first_ + ((after - first_) / interval_ + 1) * interval_;
  }
  return next && *next <= last_ ? next : std::nullopt;
}

std::uint64_t Timetable::count_between(Timestamp after, Timestamp until) const {
  until = std::min(until, last_);
  const auto next = find_next_after(after);
  if (!next || *next > until) return 0;
  return calendar_ ? calendar_->count_between(*next - 1, until) : (until - *next) / interval_ + 1;
}

void check_timing(const schema::ScheduleT& schedule) {
  const std::string_view list = find_first_list(schedule);
  check_zone(schedule.zone);
  check_field_type(schedule.at.has_value(), "at", ScheduleType::once, schedule.type);
  check_field_type(schedule.interval_ms != 0, "interval_ms", ScheduleType::repeat, schedule.type);
  check_field_type(!schedule.cron.empty(), "cron", ScheduleType::complex, schedule.type);
  check_field_type(!list.empty(), list, ScheduleType::complex, schedule.type);
  if (schedule.start && schedule.end && *schedule.end < *schedule.start) {
    throw make_invalid_field("end", "is before start; move one of them");
  }

  switch (schedule.type) {
    case ScheduleType::once:
      if (!schedule.at)
        throw make_invalid_field("at", "is missing; a schedule of the type once needs its time");
      if (*schedule.at < schedule.start.value_or(*schedule.at) ||
          *schedule.at > schedule.end.value_or(*schedule.at)) {
        throw make_invalid_field("at", "is not between start and end; omit start and end");
      }
      break;
    case ScheduleType::repeat:
      if (schedule.interval_ms < schedule_interval_ms_min || schedule.interval_ms > timestamp_max) {
        throw make_invalid_field("interval_ms", fmt::format("must be from {} to {} for the type repeat",
                                                            schedule_interval_ms_min, timestamp_max));
      }
      break;
    case ScheduleType::complex:
      if (schedule.cron.empty() && list.empty()) {
        throw make_invalid_field("cron", "is missing; give it, or minutes and any of the other lists");
      }
      if (!schedule.cron.empty() && !list.empty()) {
        throw make_invalid_field("cron",
                                 fmt::format("and {} are both given; use either cron or the lists", list));
      }
      make_calendar(schedule);
      break;
  }
}

bool can_become_due(const schema::ScheduleT& schedule) {
  return schedule.type != ScheduleType::complex || make_calendar(schedule).find_next_after(0);
}

bool has_same_timing(const schema::ScheduleT& left, const schema::ScheduleT& right) {
  const auto timing = [](const schema::ScheduleT& s) {
    return std::tie(s.type, s.at, s.interval_ms, s.cron, s.minutes, s.hours, s.days_of_month, s.months,
                    s.days_of_week, s.zone, s.start, s.end);
  };
  return timing(left) == timing(right);
}

}  // namespace waybill
