// Time, in the milliseconds that events and the API use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace waybill {

using Millis = std::int64_t;
/// Milliseconds since 1970 UTC.
using Timestamp = std::int64_t;

/// The last instant that RFC 3339 can represent. Sums of times saturate at it.
inline constexpr Timestamp timestamp_max = 253'402'300'799'999;

/// `from + wait` for a wait of zero or more, without overflow.
constexpr Timestamp add_saturating(Timestamp from, Millis wait) {
  return wait > timestamp_max - from ? timestamp_max : from + wait;
}

/// RFC 3339 in UTC with milliseconds: 2027-01-04T09:30:00.000Z.
std::string format_time(Timestamp time);
/// Accepts RFC 3339 with any offset, also without seconds, and rounds a finer fraction up.
std::optional<Timestamp> parse_time(std::string_view text);

/// Any thread may read it.
class Clock {
 public:
  virtual ~Clock() = default;
  /// The wall clock. It can step in either direction.
  virtual Timestamp now() const = 0;
  /// Monotonic. Leases and waits use it, so that a step of the wall clock ends none of them.
  virtual Millis steady() const = 0;
};

const Clock& system_clock();

}  // namespace waybill
