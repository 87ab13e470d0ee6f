// Given a domain's placement, when a task is submitted, then it is routed to one shard or rejected.
#include "events/account/placement.hpp"

#include <set>

#include <boost/test/unit_test.hpp>

#include "events/support/id_text.hpp"
#include "tests/events/entity_scenario.hpp"

namespace waybill::test {
namespace {

/// The partitions of `wide` wrap around: they are in shards 6, 7, 0 and 1.
struct RoutingScenario {
  static schema::SubmissionT make_job(std::string service) {
    schema::SubmissionT job;
    job.spec = std::make_unique<schema::TaskSpecT>();
    job.spec->service = std::move(service);
    return job;
  }
  static schema::SubmissionT make_delivery() {
    schema::SubmissionT delivery = make_job("");
    delivery.spec->partner = "acme";
    return delivery;
  }
  static std::string make_id_in_shard(ShardId shard) { return format_id((TaskId{1} << 30) + shard); }

  /// Returns the shards that `submission` is routed to in 16 consecutive turns.
  std::set<ShardId> route_in_turns(const schema::SubmissionT& submission) const {
    std::set<ShardId> shards;
    for (std::uint64_t turn = 0; turn < 16; ++turn)
      shards.insert(route_submission(placement, submission, turn));
    return shards;
  }
  bool is_pinned_to(const schema::SubmissionT& submission, ShardId shard) const {
    return route_in_turns(submission) == std::set{shard};
  }
  /// Returns the error's code and detail, or "none".
  std::string get_routing_error(const schema::SubmissionT& submission) const {
    try {
      route_submission(placement, submission, 0);
    } catch (const RequestError& error) {
      return error.code + ": " + error.what();
    }
    return "none";
  }

  const Placement placement{.shard_count = 8, .home_shard = 6, .services = {{"wide", {4}}, {"narrow", {2}}}};
  const std::set<ShardId> wide_shards{6, 7, 0, 1};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(placement_rules, RoutingScenario)

BOOST_AUTO_TEST_CASE(jobs_without_keys_rotate_through_the_partitions) {
  BOOST_TEST((route_in_turns(make_job("wide")) == wide_shards));
  BOOST_TEST((route_in_turns(make_job("narrow")) == std::set<ShardId>{6, 7}));
  BOOST_TEST((placement.get_shards() == ShardSet(0b1100'0011)));
}

BOOST_AUTO_TEST_CASE(other_services_deliveries_and_documents_stay_in_the_home_shard) {
  BOOST_TEST(is_pinned_to(make_delivery(), 6));
  auto job = make_job("other");
  job.spec->mediation_key = "customer-1";
  BOOST_TEST(is_pinned_to(job, 6));
  job = make_job("wide");
  job.spec->document = std::make_unique<schema::DocumentT>();
  BOOST_TEST(is_pinned_to(job, 6));
}

BOOST_AUTO_TEST_CASE(each_key_selects_one_shard_and_keys_use_all_partitions) {
  for (const auto field : {&schema::TaskSpecT::mediation_key, &schema::TaskSpecT::idempotency_key}) {
    std::set<ShardId> shards;
    for (int key = 0; key < 50; ++key) {
      const auto job = make_job("wide");
      (*job.spec).*field = std::to_string(key);
      BOOST_TEST(route_in_turns(job).size() == 1U);
      shards.merge(route_in_turns(job));
    }
    BOOST_TEST((shards == wide_shards));
  }
}

BOOST_AUTO_TEST_CASE(mediation_key_parent_and_dependency_override_the_idempotency_key) {
  const auto mediated = make_job("wide"), child = make_job("wide"), dependent = make_job("wide");
  mediated.spec->mediation_key = "customer-1";
  child.spec->parent = make_id_in_shard(1);
  dependent.spec->after = {make_id_in_shard(7), make_id_in_shard(7)};
  const ShardId mediated_shard = route_submission(placement, mediated, 0);
  for (int key = 0; key < 20; ++key) {
    for (const auto* job : {&mediated, &child, &dependent}) job->spec->idempotency_key = std::to_string(key);
    BOOST_TEST(is_pinned_to(mediated, mediated_shard));
    BOOST_TEST(is_pinned_to(child, 1));
    BOOST_TEST(is_pinned_to(dependent, 7));
  }
}

BOOST_AUTO_TEST_CASE(references_to_two_shards_are_rejected) {
  const auto job = make_job("wide");
  job.spec->after = {make_id_in_shard(7), make_id_in_shard(0)};
  BOOST_TEST(
      get_routing_error(job).starts_with("spans_shards: after " + make_id_in_shard(0) + " is in shard 0"));
  job.spec->after = {make_id_in_shard(7)};
  job.spec->parent = make_id_in_shard(1);
  BOOST_TEST(get_routing_error(job).contains("but parent " + make_id_in_shard(1) + " is in shard 1"));
}

BOOST_AUTO_TEST_CASE(mediation_key_must_select_the_shard_of_the_parent) {
  const auto job = make_job("wide");
  job.spec->mediation_key = "customer-1";
  const ShardId key_shard = route_submission(placement, job, 0);
  for (const ShardId shard : wide_shards) {
    job.spec->parent = make_id_in_shard(shard);
    BOOST_TEST(
        get_routing_error(job).starts_with(shard == key_shard ? "none" : "spans_shards: mediation_key"));
  }
}

BOOST_AUTO_TEST_CASE(child_needs_a_partition_in_the_shard_of_its_parent) {
  const auto job = make_job("narrow"), delivery = make_delivery();
  job.spec->parent = delivery.spec->parent = make_id_in_shard(7);
  BOOST_TEST(is_pinned_to(job, 7));
  BOOST_TEST(get_routing_error(delivery).contains("cannot hold a delivery to partner acme"));
  job.spec->parent = make_id_in_shard(0);
  BOOST_TEST(get_routing_error(job).contains("cannot hold a job of service narrow"));
}

BOOST_AUTO_TEST_CASE(invalid_and_foreign_references_are_left_for_a_shard_to_reject) {
  const auto job = make_job("wide");
  job.spec->after = {"not an id", make_id_in_shard(3), make_id_in_shard(63)};
  BOOST_TEST((route_in_turns(job) == wide_shards));
}

BOOST_AUTO_TEST_CASE(agent_uses_only_the_partitions_that_all_its_steps_have) {
  auto agent = make_job("wide");
  agent.steps.push_back(std::make_unique<schema::SubmissionT>(make_job("narrow")));
  BOOST_TEST((route_in_turns(agent) == std::set<ShardId>{6, 7}));
  agent.steps.push_back(std::make_unique<schema::SubmissionT>(make_delivery()));
  BOOST_TEST(is_pinned_to(agent, 6));
  agent.spec->parent = make_id_in_shard(7);
  BOOST_TEST(get_routing_error(agent).contains("cannot hold a delivery to partner acme"));
}

BOOST_AUTO_TEST_CASE(schedule_cannot_have_a_mediation_key_of_a_partitioned_service) {
  const auto get_schedule_error = [&](std::string service, std::string mediation_key) {
    const auto job = make_job(std::move(service));
    job.spec->mediation_key = std::move(mediation_key);
    return catch_error_code([&] { check_schedulable(placement, job); });
  };
  BOOST_TEST(get_schedule_error("wide", "") == "none");
  BOOST_TEST(get_schedule_error("other", "customer-1") == "none");
  BOOST_TEST(get_schedule_error("wide", "customer-1") == "spans_shards");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
