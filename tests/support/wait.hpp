// Polls a condition, so that no test depends on the machine's speed.
#pragma once

#include <functional>

#include "events/support/time.hpp"

namespace waybill::test {

inline constexpr Millis default_timeout_ms = 60'000;

/// Returns false on timeout. Usage: `BOOST_REQUIRE(wait_until([&] { return …; }))`.
[[nodiscard]] bool wait_until(const std::function<bool()>& condition, Millis timeout_ms = default_timeout_ms);

/// Use only to show that something does not happen.
void sleep_ms(Millis duration);

}  // namespace waybill::test
