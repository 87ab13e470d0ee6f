#include "events/task/retry.hpp"

#include <cmath>

#include <boost/test/unit_test.hpp>

#include "events/support/request_error.hpp"

namespace waybill {
namespace {

constexpr Millis hour_ms = 3'600'000;

std::vector<Millis> list_waits(std::string_view preset, double jitter_sample = 0) {
  const Retry retry = find_retry_preset(preset).value();
  std::vector<Millis> waits;
  while (waits.size() < retry.limit)
    waits.push_back(compute_retry_wait(retry, waits.size() + 1, jitter_sample));
  return waits;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(retry)

BOOST_AUTO_TEST_CASE(presets_have_documented_waits) {
  BOOST_TEST((list_waits("default") == std::vector<Millis>(5, 300)));
  BOOST_TEST((list_waits("fa") == std::vector<Millis>{1000, 3000, 9000}));
  BOOST_TEST(!find_retry_preset("FA"));
  BOOST_TEST((list_waits("webhook", 0) != list_waits("webhook", 1)));
  for (const double jitter_sample : {0.0, 1.0}) {
    Millis total = 0;
    for (const Millis wait : list_waits("webhook", jitter_sample)) total += wait;
    BOOST_TEST((total > 60 * hour_ms && total < 84 * hour_ms), total);
  }
}

BOOST_AUTO_TEST_CASE(wait_is_positive_and_at_most_max_wait_ms) {
  const Retry retry{.wait_ms = 1000, .factor = 10, .max_wait_ms = hour_ms, .jitter = 1};
  for (const std::uint32_t number : {1U, 64U, 310U, 100'000U, UINT32_MAX}) {
    for (const double jitter_sample : {0.0, 0.5, 1.0}) {
      const Millis wait = compute_retry_wait(retry, number, jitter_sample);
      BOOST_TEST((wait > 0 && wait <= hour_ms), "retry " << number << " waits " << wait);
    }
  }
  BOOST_TEST(compute_retry_wait(retry, 64, 0.5) == hour_ms / 2);
}

BOOST_AUTO_TEST_CASE(wait_without_max_wait_ms_saturates) {
  BOOST_TEST(compute_retry_wait({.wait_ms = INT64_MAX, .factor = 1e300}, 100'000) == timestamp_max);
  BOOST_TEST(compute_retry_wait({.wait_ms = 0, .factor = 1e300}, 100'000) == 0);
}

BOOST_AUTO_TEST_CASE(out_of_range_setting_is_rejected_with_field_name) {
  const std::pair<Retry, std::string_view> invalid_cases[] = {
      {{.wait_ms = -1}, "retry.wait_ms"}, {{.max_wait_ms = -1}, "retry.max_wait_ms"},
      {{.factor = 0.99}, "retry.factor"}, {{.factor = INFINITY}, "retry.factor"},
      {{.jitter = 1.01}, "retry.jitter"}, {{.jitter = NAN}, "retry.jitter"}};
  for (const auto& row : invalid_cases) {
    BOOST_CHECK_EXCEPTION(check_retry(row.first, "retry"), RequestError, [&](const RequestError& error) {
      return std::string_view(error.what()).starts_with(row.second);
    });
  }
  BOOST_CHECK_NO_THROW(check_retry({.limit = 0, .wait_ms = 0, .factor = 1, .jitter = 1}, "retry"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill
