// Reads the Retry-After header of a partner's reply.
#pragma once

#include <string>

#include "events/support/time.hpp"

namespace waybill::delivery {

inline constexpr Millis retry_after_ms_max = 86'400'000;

/// Returns the delay that `header` specifies as seconds or a date, at most `retry_after_ms_max`. 0 if
/// invalid.
Millis parse_retry_after_ms(const std::string& header, Timestamp now);

}  // namespace waybill::delivery
