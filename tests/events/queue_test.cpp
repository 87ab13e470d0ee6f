// Given a delivery queue's history, when it receives a command, then it records a change or none.
#include <boost/test/unit_test.hpp>

#include "events/queue/decide.hpp"
#include "tests/events/entity_scenario.hpp"
#include "tests/events/task_graph_scenario.hpp"

namespace waybill::test {
namespace {

constexpr Millis half_hour_ms = 1'800'000;

struct QueueScenario : EntityScenario {
  QueueScenario() {
    Entity requested{};
    requested.subject = EntityType::queue;
    requested.queue = std::make_unique<schema::QueueT>();
    requested.queue->cron = "0 * * * *";
    record(decide_queue_put(nullptr, requested, context));
  }

  std::string when(const QueueCommand& command) { return record(decide_queue(entity, command, context)); }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(queue_rules, QueueScenario)
using namespace queue_command;

BOOST_AUTO_TEST_CASE(only_a_scheduled_drain_advances_next_run) {
  const Timestamp first_drain = context.now + half_hour_ms;
  BOOST_TEST(state().next_run == first_drain);
  context.now = first_drain;
  when(StartDrain{.from = 7});
  BOOST_TEST(state().next_run == first_drain);
  when(StartDrain{.from = 8, .is_scheduled = true});
  BOOST_TEST(state().next_run == first_drain + 2 * half_hour_ms);
}

BOOST_AUTO_TEST_CASE(outcome_counts_accumulate_until_the_next_drain_starts) {
  when(StartDrain{.from = 7});
  BOOST_TEST(when(CountOutcomes{}) == "nothing");
  when(CountOutcomes{2, 1, 0});
  when(CountOutcomes{3, 0, 1});
  BOOST_TEST(when(FinishDrain{}) == "finish_drain");
  BOOST_TEST(
      (state().drain_succeeded == 5 && state().drain_failed == 1 && state().drain_skipped_partners == 1));
  BOOST_TEST(state().drain_from == 0U);
  when(StartDrain{.from = 9});
  BOOST_TEST(state().drain_succeeded + state().drain_failed + state().drain_skipped_partners == 0U);
}

BOOST_AUTO_TEST_CASE(an_unknown_zone_holds_the_queue_until_it_is_known) {
  BOOST_TEST(when(CheckSettings{}) == "nothing");
  entity.queue->zone = "Mars/Olympus";
  BOOST_TEST(when(CheckSettings{}) == "hold");
  entity.queue->zone = "Europe/Berlin";
  BOOST_TEST(when(CheckSettings{}) == "release");
}

BOOST_AUTO_TEST_CASE(a_queue_that_a_partner_names_cannot_be_removed) {
  BOOST_TEST(catch_error_code([&] { decide_queue_removal(entity, "acme", context); }) == "in_use");
  BOOST_TEST(record(decide_queue_removal(entity, "", context)) == "remove");
}

BOOST_AUTO_TEST_CASE(a_drain_attempts_each_earlier_task_once_and_ignores_retry_waits) {
  TaskGraphScenario tasks;
  const auto fail_attempt = [&](TaskId id, schema::FailureCause cause) {
    tasks.execute(id, command::Attempt{});
    tasks.execute(id, command::CompleteAttempt{.result = schema::ReportStatus::fail, .cause = cause});
  };
  const auto is_included = [&](TaskId id) {
    return belongs_to_drain(tasks.frames(), entity, tasks.get_state(id), tasks.context.now);
  };
  const TaskId retrying = tasks.create({.partner = "acme", .retry = Retry{.limit = 5, .wait_ms = 60'000}});
  const TaskId throttled = tasks.create({.partner = "acme"});
  const TaskId delayed = tasks.create({.partner = "acme", .delay_ms = 60'000});
  fail_attempt(retrying, schema::FailureCause::document);

  when(StartDrain{.from = tasks.get_state(retrying).last + 1});
  const TaskId later = tasks.create({.partner = "acme"});
  BOOST_TEST((is_included(retrying) && is_included(throttled)));
  BOOST_TEST((!is_included(delayed) && is_missed_by_drain(entity, tasks.get_state(delayed))));
  BOOST_TEST((!is_included(later) && !is_missed_by_drain(entity, tasks.get_state(later))));

  fail_attempt(retrying, schema::FailureCause::document);
  fail_attempt(throttled, schema::FailureCause::throttled);
  BOOST_TEST((!is_included(retrying) && is_included(throttled)));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
