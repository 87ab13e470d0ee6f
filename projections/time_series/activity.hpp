// The counters of one time series bucket.
#pragma once

#include <array>
#include <cstdint>

#include "events/task/state.hpp"

namespace waybill {

/// Every bucket size is a multiple of this.
inline constexpr Millis series_step_ms = 10'000;
/// Sums are stored at each of these resolutions, so that a long range reads few rows.
inline constexpr std::array<Millis, 4> series_steps_ms = {series_step_ms, 60'000, 720'000, 3'600'000};

/// Sums over the events of a time interval.
struct Activity {
  std::int64_t created = 0, restarted = 0, attempts = 0;
  /// Attempts that ended, and those of them that failed or were aborted.
  std::int64_t outcomes = 0, failures = 0;
  /// Tasks that became final.
  std::int64_t done = 0, failed = 0, stopped = 0, aborted = 0;
  /// Summed over `attempts` and over `outcomes`.
  Millis wait_ms = 0, run_ms = 0;

  void add(const schema::Event& event, const TaskState& before);
  Activity& operator+=(const Activity& other);
  /// Returns the change in the number of unfinished tasks.
  std::int64_t get_backlog_delta() const { return created + restarted - done - failed - stopped - aborted; }
};

/// In the order of the columns that hold them.
inline constexpr std::array activity_fields = {&Activity::created,  &Activity::restarted, &Activity::attempts,
                                               &Activity::outcomes, &Activity::failures,  &Activity::done,
                                               &Activity::failed,   &Activity::stopped,   &Activity::aborted,
                                               &Activity::wait_ms,  &Activity::run_ms};

}  // namespace waybill
