// WAYBILL_SEED is the first seed and WAYBILL_SEEDS the number of seeds. A single seed prints a trace.
#include <cstdlib>

#include <boost/test/unit_test.hpp>

#include "tests/simulation/seed.hpp"

namespace waybill::simulation {
namespace {

constexpr std::uint64_t default_seed_count = 500;

std::uint64_t read_integer_variable(const char* variable, std::uint64_t default_value) {
  const char* text = std::getenv(variable);
  return text ? std::stoull(text) : default_value;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(seeds)

BOOST_AUTO_TEST_CASE(invariants_hold_for_every_seed) {
  const std::uint64_t first = read_integer_variable("WAYBILL_SEED", 1);
  const std::uint64_t count = read_integer_variable("WAYBILL_SEEDS", default_seed_count);
  EventCounts events{};
  std::uint64_t next_claim_attempt_count = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    BOOST_TEST_CHECKPOINT("WAYBILL_SEED=" << seed);
    const SeedResult result = run_seed(seed, PlantedBug::none, count == 1);
    BOOST_TEST(result.failure.empty(), "WAYBILL_SEED=" << seed << " WAYBILL_SEEDS=1: " << result.failure);
    for (std::size_t type = 0; type < events.size(); ++type) events[type] += result.events[type];
    next_claim_attempt_count += result.next_claim_attempt_count;
  }
  fmt::print("{} seeds from {}\n", count, first);
  for (std::size_t type = 0; type < events.size(); ++type) {
    const char* name = schema::EnumNamesEventType()[type];
    fmt::print("{:>10} {}\n", events[type], name);
    BOOST_TEST((events[type] > 0 || count < default_seed_count), "no seed reaches " << name);
  }
  fmt::print("{:>10} attempts from a report's next_claim\n", next_claim_attempt_count);
  BOOST_TEST((next_claim_attempt_count > 0 || count < default_seed_count), "no next_claim starts an attempt");
}

BOOST_AUTO_TEST_CASE(same_seed_produces_identical_journal) {
  std::vector<std::uint64_t> journals;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) journals.push_back(run_seed(seed).journal_hash);
  for (std::uint64_t seed = 40; seed > 0; --seed)
    BOOST_TEST(run_seed(seed).journal_hash == journals[seed - 1], seed);
  BOOST_TEST(journals[0] != journals[1]);
}

BOOST_AUTO_TEST_CASE(each_planted_bug_fails_its_expected_check) {
  const std::pair<PlantedBug, std::string_view> bugs[] = {
      {PlantedBug::acknowledges_before_commit, "was acknowledged but is not in the journal"},
      {PlantedBug::acknowledges_fenced_owner, "was acknowledged but is not in the journal"},
      {PlantedBug::accepts_stale_token, "took its outcome from another attempt's report"},
      {PlantedBug::loses_idempotency_keys, "two tasks have the idempotency key"},
      {PlantedBug::loses_holds, "was attempted while its partner was held"},
      {PlantedBug::loses_rate_windows, "exceeded the rate limit"},
      {PlantedBug::loses_waiting_jobs, "never finishes"},
      {PlantedBug::serves_deleted_copy, "which it does not keep"},
      {PlantedBug::nodes_disagree_on_placement, "which has its mediation key in another shard"},
      {PlantedBug::stores_dry_run, "was rejected but stored"},
      {PlantedBug::drops_forwarded_claim_id, "was orphaned by a repeated claim"},
      {PlantedBug::ignores_forwarded_watch, "keeps waiting although"}};
  for (const auto& [bug, expected_failure] : bugs) {
    std::uint64_t seed = 1;
    while (seed <= default_seed_count && !run_seed(seed, bug).failure.contains(expected_failure)) ++seed;
    BOOST_TEST(seed <= default_seed_count,
               "bug " << static_cast<int>(bug) << " is first caught by seed " << seed);
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::simulation
