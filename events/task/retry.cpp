#include "events/task/retry.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "events/support/request_error.hpp"

namespace waybill {

std::optional<Retry> find_retry_preset(std::string_view name) {
  if (name == "default") return Retry{};
  if (name == "fa") return Retry{.limit = 3, .wait_ms = 1000, .factor = 3};
  if (name == "webhook") {
    return Retry{.limit = 16, .wait_ms = 5000, .factor = 3, .max_wait_ms = 36'000'000, .jitter = 0.2};
  }
  return std::nullopt;
}

void check_retry(const Retry& retry, std::string_view field) {
  const auto require = [&](bool is_valid, std::string_view member, std::string_view rule) {
    if (!is_valid) throw make_invalid_field(fmt::format("{}.{}", field, member), rule);
  };
  require(retry.wait_ms >= 0, "wait_ms", "must be 0 or more");
  require(retry.max_wait_ms >= 0, "max_wait_ms", "must be 0 or more");
  require(retry.factor >= 1 && std::isfinite(retry.factor), "factor", "must be 1 or more");
  require(retry.jitter >= 0 && retry.jitter <= 1, "jitter", "must be from 0 to 1");
}

Millis compute_retry_wait(const Retry& retry, std::uint32_t retry_number, double jitter_sample) {
  if (retry.wait_ms == 0) return 0;
  const Millis cap = retry.max_wait_ms ? std::min(retry.max_wait_ms, timestamp_max) : timestamp_max;
  const double uncapped = static_cast<double>(retry.wait_ms) * std::pow(retry.factor, retry_number - 1);
  const double capped = std::min(uncapped, static_cast<double>(cap));
  return std::max<Millis>(1, std::llround(capped * (1 - retry.jitter * jitter_sample)));
}

}  // namespace waybill
