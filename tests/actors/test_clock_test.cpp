// Tests the rules that depend on time.
#include <future>
#include <thread>

#include <boost/test/unit_test.hpp>

#include "tests/actors/clocked_engine.hpp"
#include "tests/support/wait.hpp"

namespace waybill::test {

BOOST_FIXTURE_TEST_SUITE(test_clock, ClockedEngine)

BOOST_AUTO_TEST_CASE(backoff_is_10_20_and_40_seconds_and_then_task_fails) {
  // Resubmitting with the same idempotency key returns the task's current state.
  const schema::SubmitT job =
      make_submit(make_submission(Spec{.service = "report",
                                       .retry = Retry{.limit = 3, .wait_ms = 10'000, .factor = 2},
                                       .idempotency_key = "once"}));
  send_request(job);
  for (const Millis wait : {10'000, 20'000, 40'000}) {
    BOOST_REQUIRE(fail_next_attempt());
    BOOST_TEST(send_request(job).task->next_attempt_at == clock.now() + wait);
    if (wait == 20'000) restart();
    advance(wait - 1);
    BOOST_REQUIRE(!fail_next_attempt());
    advance(1);
  }
  BOOST_REQUIRE(fail_next_attempt());
  advance(86'400'000);
  BOOST_TEST(!fail_next_attempt());
  const Reply last = send_request(job);
  BOOST_TEST(get_status_name(last.task->status) == "FAILED");
  BOOST_TEST(last.task->retries == 3);
}

BOOST_AUTO_TEST_CASE(job_parent_and_agent_are_long_running_after_one_minute) {
  const auto make_keyed_submit = [](const std::string& name) {
    return make_submit(make_submission(Spec{.service = name, .idempotency_key = name}));
  };
  schema::SubmitT agent = make_keyed_submit("agent");
  agent.tasks[0]->steps.push_back(
      std::make_unique<schema::SubmissionT>(make_submission(Spec{.service = "step"})));
  const schema::SubmitT running[] = {make_keyed_submit("job"), make_keyed_submit("parent"), agent};
  for (const schema::SubmitT& task : running) send_request(task);
  send_request(make_submit(make_submission(
      Spec{.service = "child", .parent = format_id(send_request(make_keyed_submit("parent")).task->id)})));
  send_request(schema::ClaimT{.worker = "w", .services = {"job"}, .lease_ms = 600'000});
  const Reply parent = send_request(schema::ClaimT{.worker = "w", .services = {"parent"}});
  BOOST_TEST(send_request(agent).task->started_at == clock.now());
  advance(10'000);
  send_request(make_reports(
      make_report(parent.attempts.at(0)->task, parent.attempts[0]->token, schema::ReportStatus::success)));
  restart();

  advance(49'999);
  for (const schema::SubmitT& task : running) BOOST_TEST(!send_request(task).task->long_running);
  advance(1);
  for (const schema::SubmitT& task : running)
    BOOST_TEST(wait_until([&] { return send_request(task).task->long_running; }));
  BOOST_TEST(!send_request(make_keyed_submit("waiting")).task->long_running);
}

BOOST_AUTO_TEST_CASE(engine_can_be_destroyed_on_another_thread) {
  send_request(make_submit(make_submission(Spec{.service = "report"})));
  std::thread([&] { restart(); }).join();
  BOOST_TEST(fail_next_attempt());
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
