#include "events/support/time.hpp"

#include <chrono>

#include <cctz/time_zone.h>
#include <fmt/compile.h>

namespace waybill {
namespace {

/// The first instant that RFC 3339 can write.
constexpr Timestamp timestamp_min = -62'167'219'200'000;

template <class StandardClock>
std::int64_t read_milliseconds() {
  return std::chrono::floor<std::chrono::milliseconds>(StandardClock::now().time_since_epoch()).count();
}

class SystemClock final : public Clock {
 public:
  Timestamp now() const override { return read_milliseconds<std::chrono::system_clock>(); }
  Millis steady() const override { return read_milliseconds<std::chrono::steady_clock>(); }
};

}  // namespace

std::string format_time(Timestamp time) {
  using namespace std::chrono;
  const sys_time<milliseconds> instant{milliseconds{time}};
  const auto midnight = floor<days>(instant);
  const year_month_day date{midnight};
  const hh_mm_ss clock{instant - midnight};
  return fmt::format(FMT_COMPILE("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z"), int{date.year()},
                     unsigned{date.month()}, unsigned{date.day()}, clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

std::optional<Timestamp> parse_time(std::string_view text) {
  std::string upper(text);
  for (char& character : upper) {
    if (character == 't' || character == ' ') character = 'T';
    if (character == 'z') character = 'Z';
  }
  cctz::time_point<std::chrono::microseconds> instant;
  const auto parse_as = [&](const char* format) {
    return cctz::parse(format, upper, cctz::utc_time_zone(), &instant);
  };
  if (upper.contains('\0') || !(parse_as("%E4Y-%m-%dT%H:%M:%E*S%Ez") || parse_as("%E4Y-%m-%dT%H:%M%Ez")))
    return std::nullopt;
  const Timestamp time = std::chrono::ceil<std::chrono::milliseconds>(instant.time_since_epoch()).count();
  if (time < timestamp_min || time > timestamp_max) return std::nullopt;
  return time;
}

const Clock& system_clock() {
  static const SystemClock clock;
  return clock;
}

}  // namespace waybill
