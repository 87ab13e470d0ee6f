// The due times of a schedule of any type.
#pragma once

#include <cstdint>
#include <optional>

#include "events/calendar/calendar.hpp"
#include "schemas/entity_generated.h"

namespace waybill {

inline constexpr Millis schedule_interval_ms_min = 10;

class Timetable {
 public:
  /// `first_run` sets the phase of a `repeat`. Throws a RequestError that names the field.
  Timetable(const schema::ScheduleT& schedule, Timestamp first_run);

  std::optional<Timestamp> find_next_after(Timestamp after) const;
  /// How many are later than `after` and no later than `until`.
  std::uint64_t count_between(Timestamp after, Timestamp until) const;

 private:
  /// Without a calendar, the due times are `first_` plus multiples of the interval.
  std::optional<Calendar> calendar_;
  Millis interval_ = 1;
  Timestamp first_;
  Timestamp last_;
};

/// Throws a RequestError that names the field, unless the timing fields match the type and each other.
void check_timing(const schema::ScheduleT& schedule);
/// Whether its calendar has any instant at all.
bool can_become_due(const schema::ScheduleT& schedule);
bool has_same_timing(const schema::ScheduleT& left, const schema::ScheduleT& right);

}  // namespace waybill
