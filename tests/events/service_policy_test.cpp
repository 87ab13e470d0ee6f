// Given a service's stored and configured settings, then the effective ones, and each partition's share.
#include <boost/test/unit_test.hpp>

#include "events/account/service_policy.hpp"
#include "tests/events/entity_scenario.hpp"

namespace waybill::test {

BOOST_AUTO_TEST_SUITE(service_policy)

BOOST_AUTO_TEST_CASE(each_stored_field_overrides_the_configured_one) {
  ServicePolicy stored, configured;
  stored.concurrency = 8;
  stored.timeout_ms = 0;
  configured.concurrency = 2;
  configured.timeout_ms = 1'000;
  configured.on_abort = schema::OnAbort::retry;
  const ServicePolicy merged = merge_policies(&stored, &configured);
  BOOST_TEST(merged.concurrency == 8U);
  BOOST_TEST(merged.timeout_ms.value() == 0);
  BOOST_TEST((merged.on_abort == schema::OnAbort::retry));
  BOOST_TEST(!merged.rate);
  BOOST_TEST(merge_policies(nullptr, &configured).concurrency == 2U);
}

BOOST_AUTO_TEST_CASE(shares_of_the_partitions_add_up_to_the_limit) {
  for (const std::uint32_t limit : {3, 4, 5, 1'000}) {
    std::uint32_t total = 0;
    for (ShardId index = 0; index < 3; ++index) {
      ServicePolicy policy;
      policy.concurrency = limit;
      divide_limits(policy, index, 3);
      total += policy.concurrency;
      BOOST_TEST(policy.concurrency_per_key == 0U);
    }
    BOOST_TEST(total == limit);
  }
}

BOOST_AUTO_TEST_CASE(limit_below_the_partition_count_is_rejected) {
  ServicePolicy policy;
  policy.concurrency_per_key = 3;
  BOOST_TEST(catch_error_code([&] { check_limits_divisible(policy, 3); }) == "none");
  BOOST_TEST(catch_error_code([&] { check_limits_divisible(policy, 4); }) == "spans_shards");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill::test
