#include <boost/test/unit_test.hpp>

#include "tests/events/schedule/scenario.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(firing, ScheduleScenario)

schema::ScheduleT with_lateness_action(schema::LatenessAction action, schema::ScheduleT schedule) {
  schedule.lateness_action = action;
  return schedule;
}

BOOST_AUTO_TEST_CASE(repeat_keeps_phase_across_late_timers_and_restarts) {
  put(make_interval_schedule(10 * one_minute));
  advance(10 * one_minute - 1);
  BOOST_TEST(format_runs() == "");
  simulate_outage(40 * one_second);
  advance(25 * one_minute);
  BOOST_TEST(format_runs() == "10 20 30");
  BOOST_TEST(get_state().next_run == start + 40 * one_minute);
}

BOOST_AUTO_TEST_CASE(schedule_fires_between_start_and_end_then_expires) {
  auto schedule = make_cron_schedule("*/10 * * * *");
  schedule.start = start + 20 * one_minute;
  schedule.end = start + 40 * one_minute;
  put(schedule);
  advance(one_hour);
  BOOST_TEST(format_runs() == "20 30 40");
  BOOST_TEST(get_state().expired);
  BOOST_TEST(!schedules->get_next_due());
}

BOOST_AUTO_TEST_CASE(recent_start_fires_and_old_start_only_sets_phase) {
  auto schedule = make_interval_schedule(10 * one_minute);
  schedule.start = start - 20;
  BOOST_TEST(put(schedule, "fresh").entity->runtime_state->next_run == start - 20);
  schedule.start = start - one_day - 3 * one_minute;
  BOOST_TEST(put(schedule, "old").entity->runtime_state->next_run == start + 7 * one_minute);
}

BOOST_AUTO_TEST_CASE(once_schedule_does_not_fire_again_after_edit) {
  auto schedule = make_once_schedule(start + one_minute);
  put(schedule);
  advance(2 * one_minute);
  schedule.zone = "Europe/Oslo";
  put(schedule);
  simulate_outage(one_hour);
  BOOST_TEST(format_runs() == "1");
  BOOST_TEST(get_state().expired);
  put(make_once_schedule(start + 2 * one_hour));
  advance(one_day);
  BOOST_TEST(format_runs() == "1 120");
}

BOOST_AUTO_TEST_CASE(task_and_next_due_time_are_written_atomically) {
  auto schedule = make_interval_schedule(one_minute);
  schedule.run_as = "reporter";
  put(schedule);
  advance(one_minute);
  const Step& step = journal.back();
  BOOST_REQUIRE(step.tasks.size() == 1U && step.changes.size() == 1U);
  BOOST_TEST(step.changes[0].entity->runtime_state->next_run == start + 2 * one_minute);
  BOOST_TEST(step.tasks[0].first == "reporter");
  BOOST_TEST(step.tasks[0].second.schedule == "s");
  BOOST_TEST(step.tasks[0].second.origin->name == "schedule s");
}

BOOST_AUTO_TEST_CASE(each_due_time_has_one_task_when_fenced_owner_resumes) {
  auto schedule = make_interval_schedule(one_second);
  schedule.overlap = true;
  put(schedule);
  advance(2 * one_second);
  auto frozen = std::move(schedules);
  simulate_outage(3 * one_second);
  // The journal rejects the fenced owner's commits, and that owner then drops the shard.
  const std::size_t committed = journal.size();
  frozen->fire_due(clock.now(), SIZE_MAX);
  BOOST_TEST(journal.size() > committed);
  journal.resize(committed);
  advance(one_second);
  simulate_outage(2 * one_second);
  BOOST_TEST(format_runs(one_second) == "1 2 3 4 5 6 7 8");
}

BOOST_AUTO_TEST_CASE(uncommitted_run_fires_again) {
  put(make_interval_schedule(one_minute));
  advance(2 * one_minute);
  journal.pop_back();
  simulate_outage(one_second);
  BOOST_TEST(format_runs() == "1 2");
}

BOOST_AUTO_TEST_CASE(backward_clock_step_repeats_no_run) {
  put(make_cron_schedule("@hourly"));
  advance(2 * one_hour);
  clock.step(-one_day);
  advance(one_hour);
  apply_action(ChangeType::suspend);
  apply_action(ChangeType::resume);
  put(make_cron_schedule("0 */1 * * *"));
  simulate_outage(one_hour);
  BOOST_TEST(get_state().next_run == start + 3 * one_hour);
  clock.step(one_day - 2 * one_hour);
  advance(one_hour);
  BOOST_TEST(format_runs(one_hour) == "1 2 3");
}

BOOST_AUTO_TEST_CASE(forward_clock_step_creates_one_catch_up_run) {
  auto schedule = make_cron_schedule("* * * * * *");
  schedule.overlap = true;
  put(schedule);
  clock.step(30 * one_day);
  fire();
  BOOST_TEST(list_tasks().size() == 1U);
  BOOST_TEST(get_state().skipped == 30U * 86'400 - 1);
  BOOST_TEST(get_state().next_run == clock.now() + one_second);
}

BOOST_AUTO_TEST_CASE(run_is_late_only_after_lateness_ms) {
  put(with_lateness_action(schema::LatenessAction::skip, make_interval_schedule(one_hour)));
  simulate_outage(one_hour + one_minute);
  BOOST_TEST(format_runs(one_hour) == "1");
  simulate_outage(one_hour + 1);
  BOOST_TEST(format_runs(one_hour) == "1");
  BOOST_TEST(get_state().skipped == 1U);
  BOOST_TEST(get_state().skip_reason.contains("60001 ms overdue"));
  BOOST_TEST(get_state().next_run == start + 3 * one_hour);
}

BOOST_AUTO_TEST_CASE(skip_action_keeps_run_within_lateness_ms) {
  put(with_lateness_action(schema::LatenessAction::skip, make_interval_schedule(one_day)));
  simulate_outage(3 * one_day + 20 * one_second);
  BOOST_TEST(format_runs(one_day) == "3");
  BOOST_TEST(get_state().skipped == 2U);
}

BOOST_AUTO_TEST_CASE(suspend_action_suspends_late_schedule_until_resumed) {
  put(with_lateness_action(schema::LatenessAction::suspend, make_interval_schedule(one_hour)));
  simulate_outage(150 * one_minute);
  advance(2 * one_hour);
  BOOST_TEST(get_state().suspended);
  BOOST_TEST(get_state().skipped == 2U);
  apply_action(ChangeType::resume);
  advance(one_hour);
  BOOST_TEST(format_runs(one_hour) == "5");
}

BOOST_AUTO_TEST_CASE(run_is_skipped_only_while_previous_run_is_unfinished) {
  put(make_interval_schedule(one_minute));
  are_tasks_unfinished = true;
  advance(2 * one_minute);
  simulate_outage(one_minute);
  BOOST_TEST(get_state().skipped == 2U);
  BOOST_TEST(get_error([&] { apply_action(ChangeType::run); }).starts_with("409 the last run"));
  are_tasks_unfinished = false;
  advance(one_minute);
  BOOST_TEST(format_runs() == "1 4");
}

BOOST_AUTO_TEST_CASE(rejected_task_is_recorded_as_skip) {
  put(make_interval_schedule(one_minute));
  are_tasks_rejected = true;
  advance(one_minute);
  BOOST_TEST(get_state().skip_reason == "its task was rejected: partner is not known");
  are_tasks_rejected = false;
  advance(one_minute);
  BOOST_TEST(format_runs() == "2");
  BOOST_TEST(get_state().skipped == 1U);
}

BOOST_AUTO_TEST_CASE(fire_due_respects_its_limit) {
  for (const char* name : {"one", "two", "three"}) put(make_interval_schedule(one_minute), name);
  schedules->fire_due(start + one_minute, 2);
  BOOST_TEST(format_runs() == "1 1");
  BOOST_TEST(schedules->get_next_due().value() == start + one_minute);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
