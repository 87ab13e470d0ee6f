// Crashes a node at every step of a fan-out that spans commits.
#include <map>
#include <set>

#include <boost/test/unit_test.hpp>

#include "events/inbound/inbound_document.hpp"
#include "events/source/offsets.hpp"
#include "events/support/json/document.hpp"
#include "tests/simulation/scenario.hpp"

namespace waybill::simulation {
namespace {

constexpr std::size_t fan_out_partner_count = 12;

void subscribe_partners(Scenario& scenario, const std::string& type) {
  for (std::size_t index = 0; index < fan_out_partner_count; ++index) {
    schema::PartnerT partner;
    partner.subscriptions.emplace_back(std::make_unique<schema::SubscriptionT>())->type = type;
    scenario.send_and_wait(test::make_put(fmt::format("subscriber-{}", index), std::move(partner)));
  }
}

/// Includes removed tasks.
std::vector<const TaskRecord*> list_message_tasks(Scenario& scenario) {
  std::vector<const TaskRecord*> tasks;
  for (const auto& [id, task] : scenario.cluster.history().tasks) {
    if (task.spec().message_type()) tasks.push_back(&task);
  }
  return tasks;
}

/// With these, about eight tasks fill a commit.
std::map<std::string, std::string> make_large_attributes() {
  std::map<std::string, std::string> attributes;
  for (int index = 0; index < 60; ++index) attributes[fmt::format("{:02}", index)] = std::string(1'000, 'x');
  return attributes;
}

/// Has the records from `stored_offset` up to offset 2, in one partition.
schema::IngestT make_message_batch(std::int64_t stored_offset) {
  schema::IngestT ingest;
  ingest.source = ingest.topic = "orders";
  for (std::int64_t offset = stored_offset; offset < 2; ++offset) {
    schema::TaskSpecT spec;
    spec.message_type = "order";
    spec.idempotency_key = std::to_string(offset);
    spec.document = test::to_unique_ptr(schema::DocumentT{});
    for (const auto& [name, value] : make_large_attributes())
      spec.attributes.push_back(test::to_unique_ptr(schema::AttributeT{.name = name, .value = value}));
    schema::SourceEntryT& entry = *ingest.entries.emplace_back(std::make_unique<schema::SourceEntryT>());
    entry.expected_offset = offset;
    entry.next = {0, offset + 1, offset, 0};
    entry.task = test::to_unique_ptr(test::make_submission(std::move(spec)));
    entry.task->has_content = true;
  }
  return ingest;
}

/// Submits a job with dependents, which all fail if it is interrupted. Returns that job.
TaskId submit_dependent_jobs(Scenario& scenario, bool is_outside_home_shard) {
  const ShardId home_shard = scenario.cluster.history().get_placement("default").home_shard;
  TaskId root = 0;
  while (!root || is_outside_home_shard != (get_task_shard(root) != home_shard))
    root = scenario.submit({.service = "report"});
  for (int count = 0; count < 20; ++count) scenario.submit({.service = "report", .after = {format_id(root)}});
  return root;
}

/// Each subscriber's alerts must count every failed task once.
void check_alert_counts(Scenario& scenario) {
  History& history = scenario.cluster.history();
  const std::int64_t failure_count = std::ranges::count_if(
      history.tasks, [](const auto& entry) { return entry.second.state.status == Status::FAILED; });
  std::map<std::string_view, std::int64_t> counts;
  for (const TaskRecord* task : list_message_tasks(scenario)) {
    const std::string alert =
        read_payload(history, get_task_shard(task->state.id), task->creation().content_at());
    counts[to_view(task->spec().partner())] += json::Document(alert).root()["count"].get_integer();
  }
  BOOST_TEST(counts.size() == (failure_count ? fan_out_partner_count : 0));
  for (const auto& [partner, count] : counts) BOOST_TEST(count == failure_count, partner << " has " << count);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(fan_out)

BOOST_AUTO_TEST_CASE(inbound_document_reaches_each_subscriber_once_without_a_retry) {
  std::set<std::size_t> counts_at_crash;
  for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
    Scenario scenario;
    subscribe_partners(scenario, std::string(document_received_type));
    scenario.send_and_wait(test::make_put("acme", schema::PartnerT{}));
    DocumentChunker content;
    content.append("order");
    content.close();
    scenario.send(make_receive_request({.partner = "acme", .attributes = make_large_attributes()}, content));
    has_more_steps = scenario.run_steps(steps);
    scenario.cluster.crash(0);
    counts_at_crash.insert(list_message_tasks(scenario).size());
    scenario.restart();

    const auto& tasks = scenario.cluster.history().tasks;
    if (tasks.empty()) continue;
    BOOST_TEST(scenario.get_history(tasks.begin()->first) == "Created Attempted Succeeded");
    std::set<std::string_view> partners;
    for (const TaskRecord* task : list_message_tasks(scenario))
      partners.insert(to_view(task->spec().partner()));
    BOOST_TEST((partners.size() == fan_out_partner_count && tasks.size() == fan_out_partner_count + 1));
  }
  BOOST_TEST(counts_at_crash.size() > 2U, "a crash interrupts the fan-out");
}

BOOST_AUTO_TEST_CASE(cleanup_before_a_source_resumes_repeats_no_task) {
  std::set<std::size_t> counts_at_crash;
  for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
    Scenario scenario;
    subscribe_partners(scenario, "order");
    schema::IngestT start = make_message_batch(2);
    schema::SourceEntryT& entry = *start.entries.emplace_back(std::make_unique<schema::SourceEntryT>());
    entry.expected_offset = no_offset;
    entry.next = make_initial_offset(0, 0);
    scenario.send_and_wait(std::move(start));
    scenario.send(make_message_batch(0));
    has_more_steps = scenario.run_steps(steps);
    scenario.restart();
    scenario.world.run_for(60'000);
    counts_at_crash.insert(list_message_tasks(scenario).size());

    for (const TaskRecord* task : list_message_tasks(scenario)) {
      schema::ActT removal = test::make_act(schema::Action::remove, task->state.id);
      removal.ended_by = scenario.world.clock.now();
      const Reply reply = scenario.send_and_wait(std::move(removal));
      BOOST_TEST(reply.changed == 1U);
    }
    const std::int64_t offset = scenario.send_and_wait(make_message_batch(2)).intake->offsets.at(0).offset();
    scenario.send_and_wait(make_message_batch(offset));

    std::set<std::pair<std::string_view, std::string_view>> deliveries;
    for (const TaskRecord* task : list_message_tasks(scenario))
      deliveries.emplace(to_view(task->spec().document()->id()), to_view(task->spec().partner()));
    BOOST_TEST(deliveries.size() == 2 * fan_out_partner_count);
    BOOST_TEST(list_message_tasks(scenario).size() == deliveries.size());
  }
  BOOST_TEST(counts_at_crash.size() > 2U, "a crash interrupts the fan-out");
}

BOOST_AUTO_TEST_CASE(alert_counts_are_exact_wherever_a_commit_ends) {
  bool has_split_failures = false, has_split_fan_out = false;
  // The input fills the commit up to the failures, or up to the alerts' tasks.
  for (const std::size_t input_bytes : {506'000, 516'000}) {
    for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
      Scenario scenario;
      subscribe_partners(scenario, "waybill.task.failed");
      const TaskId root = submit_dependent_jobs(scenario, /*is_outside_home_shard=*/false);
      scenario.send(test::make_submit(
          test::make_submission(test::Spec{.service = "filler"}, std::string(input_bytes, '1'))));
      scenario.send(test::make_act(schema::Action::interrupt, root));
      has_more_steps = scenario.run_steps(steps);
      scenario.cluster.crash(0);
      const auto failure_count = std::ranges::count_if(
          scenario.cluster.history().tasks,
          [](const auto& entry) { return entry.second.state.status == Status::FAILED; });
      has_split_failures |= failure_count % 20 != 0;
      has_split_fan_out |= list_message_tasks(scenario).size() % fan_out_partner_count != 0;
      scenario.restart();
      scenario.world.run_for(1'000);
      check_alert_counts(scenario);
    }
  }
  BOOST_TEST(has_split_failures);
  BOOST_TEST(has_split_fan_out);
}

BOOST_AUTO_TEST_CASE(alert_that_another_shard_forwards_again_counts_once) {
  for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
    Scenario scenario({}, 1, 2, {.partitioned_services = {{"report", {.partition_count = 2}}}});
    subscribe_partners(scenario, "waybill.task.failed");
    const TaskId root = submit_dependent_jobs(scenario, /*is_outside_home_shard=*/true);
    scenario.send_and_wait(test::make_act(schema::Action::interrupt, root));
    scenario.world.run_for(999);
    BOOST_REQUIRE(list_message_tasks(scenario).empty());
    scenario.world.clock.advance(steps > 0);
    has_more_steps = scenario.run_steps(steps);
    scenario.restart();
    scenario.world.run_for(40'000);
    BOOST_TEST(!list_message_tasks(scenario).empty());
    check_alert_counts(scenario);
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::simulation
