// One domain floods a shard that it shares with others.
#include <boost/test/unit_test.hpp>

#include "actors/backpressure.hpp"
#include "tests/simulation/simulated_cluster.hpp"
#include "tests/support/node_requests.hpp"

namespace waybill::simulation {
namespace {

/// One node with one shard.
struct SharedShard {
  static constexpr std::size_t large_input_bytes = 200'000;

  SharedShard() { world.run_for(100); }
  ~SharedShard() { BOOST_TEST(world.failure == ""); }

  /// The shard receives the request at the next `run_for`.
  void submit(const std::string& domain, std::size_t task_count, std::size_t input_bytes) {
    schema::SubmitT body;
    while (body.tasks.size() < task_count) {
      body.tasks.push_back(test::to_unique_ptr(
          test::make_submission(test::Spec{.service = "report"}, std::string(input_bytes, 'x'))));
    }
    cluster.send_request_now(make_request(domain, std::to_string(++request_count), std::move(body)),
                             [this, domain](const Reply& reply) {
                               if (!reply.problem) return accepted_domains.push_back(domain);
                               BOOST_TEST(reply.problem->code == "overloaded");
                               ++rejected_counts[domain];
                             });
  }

  World world{1};
  SimulatedCluster cluster{world, {}, 1, 1};
  int request_count = 0;
  /// In the order of the replies.
  std::vector<std::string> accepted_domains;
  std::map<std::string, int> rejected_counts;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(backpressure)

BOOST_FIXTURE_TEST_CASE(only_the_flooding_domain_is_rejected_and_batches_alternate, SharedShard) {
  for (int count = 0; count < 45; ++count) submit("flood", 6, large_input_bytes);
  for (int count = 0; count < 2; ++count) submit("other", 6, large_input_bytes);
  world.run_for(1'000);
  BOOST_TEST(rejected_counts["flood"] > 0);
  BOOST_TEST(rejected_counts["other"] == 0);
  accepted_domains.resize(4);
  BOOST_TEST(std::ranges::count(accepted_domains, "other") == 2);

  submit("flood", 1, 1);
  world.run_for(0);
  BOOST_TEST(accepted_domains.size() == 5U);
}

BOOST_FIXTURE_TEST_CASE(lagging_views_reject_only_the_domain_that_causes_the_lag, SharedShard) {
  world.faults.view_lag_bytes = view_lag_bytes_max + 1;
  for (int count = 0; count < 30; ++count) {
    submit("flood", 1, large_input_bytes);
    submit("other", 1, 1'000);
    world.run_for(10);
  }
  constexpr int accepted_count = unapplied_bytes_max / large_input_bytes + 1;
  BOOST_TEST(rejected_counts["flood"] == 30 - accepted_count);
  BOOST_TEST(rejected_counts["other"] == 0);
}

BOOST_AUTO_TEST_CASE(quota_bounds_the_total_for_any_number_of_domains) {
  constexpr std::size_t limit = 1'000;
  for (const std::size_t domain_count : {1, 2, 10, 5'000}) {
    DomainQuota quota(limit);
    std::size_t total = 0;
    for (std::size_t index = 0; index < 10'000; ++index) {
      const std::string domain = std::to_string(index % domain_count);
      if (quota.is_exceeded(domain)) continue;
      quota.add(domain, 1);
      ++total;
    }
    BOOST_TEST((total > limit && total <= 2 * limit + 1), total);
    BOOST_TEST(quota.is_exceeded("idle") == (domain_count > limit));
  }
}

BOOST_AUTO_TEST_CASE(oversized_request_leaves_half_the_limit_for_another_domain) {
  DomainQuota quota(1'000);
  quota.add("flood", 50'000);
  quota.add("other", 500);
  BOOST_TEST(!quota.is_exceeded("other"));
  quota.add("other", 1);
  BOOST_TEST(quota.is_exceeded("other"));
  quota.subtract("flood", 50'000);
  BOOST_TEST((!quota.is_exceeded("other") && !quota.is_exceeded("flood")));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::simulation
