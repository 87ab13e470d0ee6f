#include <boost/test/unit_test.hpp>

#include "tests/events/schedule/scenario.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(editing, ScheduleScenario)

BOOST_AUTO_TEST_CASE(daily_time_changed_to_past_hour_fires_next_day) {
  put(make_cron_schedule("0 9 * * *"));
  advance(12 * one_hour);
  put(make_cron_schedule("0 10 * * *"));
  advance(23 * one_hour);
  BOOST_TEST(format_runs(one_hour) == "9 34");
}

BOOST_AUTO_TEST_CASE(unchanged_put_writes_nothing) {
  BOOST_TEST(put(make_interval_schedule(one_hour)).created);
  advance(one_minute);
  BOOST_TEST(!put(make_interval_schedule(one_hour)).created);
  BOOST_TEST(journal.size() == 1U);
}

BOOST_AUTO_TEST_CASE(only_interval_change_resets_phase) {
  auto schedule = make_interval_schedule(one_hour);
  put(schedule);
  advance(10 * one_minute);
  schedule.description = "Sums the day up";
  schedule.end = start + one_day;
  BOOST_TEST(put(schedule).entity->runtime_state->next_run == start + one_hour);
  BOOST_TEST(put(make_interval_schedule(2 * one_hour)).entity->runtime_state->next_run ==
             start + 130 * one_minute);
}

BOOST_AUTO_TEST_CASE(edit_keeps_suspension_and_resume_does_not_backfill) {
  put(make_cron_schedule("@hourly"));
  apply_action(ChangeType::suspend);
  put(make_cron_schedule("30 * * * *"));
  simulate_outage(3 * one_hour);
  apply_action(ChangeType::resume);
  advance(one_hour);
  BOOST_TEST(format_runs() == "210");
  BOOST_TEST(get_state().skipped == 0U);
}

BOOST_AUTO_TEST_CASE(suspended_schedule_expires_at_end_time) {
  auto schedule = make_interval_schedule(one_minute);
  schedule.end = start + one_hour;
  put(schedule);
  apply_action(ChangeType::suspend);
  advance(one_hour);
  BOOST_TEST(get_state().expired);
  BOOST_TEST(get_error([&] { apply_action(ChangeType::suspend); }).starts_with("409"));
}

BOOST_AUTO_TEST_CASE(manual_run_keeps_due_time_and_works_while_suspended) {
  put(make_interval_schedule(one_hour));
  advance(one_minute);
  BOOST_TEST(apply_action(ChangeType::run).entity->runtime_state->next_run == start + one_hour);
  apply_action(ChangeType::suspend);
  BOOST_TEST(apply_action(ChangeType::run).entity->runtime_state->suspended);
  BOOST_TEST(format_runs() == "asked asked");
}

BOOST_AUTO_TEST_CASE(deleted_schedule_does_not_fire_and_is_not_found) {
  auto schedule = make_interval_schedule(one_minute);
  schedule.task->spec->partner = "acme";
  put(schedule);
  BOOST_TEST(schedules->find_schedule_for_partner("default", "acme") == "s");
  BOOST_TEST(schedules->find_schedule_for_partner("d", "acme") == "");
  apply_action(ChangeType::remove);
  advance(one_hour);
  BOOST_TEST(format_runs() == "");
  BOOST_TEST(schedules->find_schedule_for_partner("default", "acme") == "");
  BOOST_TEST(get_error([&] { apply_action(ChangeType::run); }).starts_with("404"));
}

BOOST_AUTO_TEST_CASE(invalid_schedule_is_rejected_with_field_name_and_writes_nothing) {
  const auto get_put_error = [&](schema::ScheduleT schedule, void (*modify)(schema::ScheduleT&)) {
    modify(schedule);
    return get_error([&] { put(schedule); });
  };
  BOOST_TEST(get_put_error(make_cron_schedule("0 0 30 2 *"), [](auto&) {
             }).starts_with("400 cron names a day that never"));
  BOOST_TEST(get_put_error(make_cron_schedule(""), [](auto&) {}).starts_with("400 cron is missing"));
  BOOST_TEST(
      get_put_error(make_cron_schedule(""), [](auto& s) { s.hours = {3}; }).starts_with("400 minutes"));
  BOOST_TEST(get_put_error(make_cron_schedule("@daily"), [](auto& s) {
               s.minutes = {3};
             }).starts_with("400 cron and minutes"));
  BOOST_TEST(get_put_error(make_interval_schedule(9), [](auto&) {}).starts_with("400 interval_ms"));
  BOOST_TEST(get_put_error(make_interval_schedule(10), [](auto& s) {
               s.cron = "@daily";
             }).starts_with("400 cron is for"));
  BOOST_TEST(
      get_put_error(make_interval_schedule(10), [](auto& s) { s.zone = "Nowhere"; }).starts_with("400 zone"));
  BOOST_TEST(get_put_error(make_interval_schedule(10), [](auto& s) {
               s.start = 2, s.end = 1;
             }).starts_with("400 end"));
  BOOST_TEST(get_put_error(make_once_schedule(5), [](auto& s) { s.end = 4; }).starts_with("400 at"));
  BOOST_TEST(get_put_error(make_interval_schedule(10), [](auto& s) {
               s.task->spec->idempotency_key = "k";
             }).starts_with("400 task.idem"));
  BOOST_TEST(get_error([&] { put(make_interval_schedule(10), "a@b"); }).starts_with("400 name"));
  are_tasks_rejected = true;
  BOOST_TEST(get_put_error(make_interval_schedule(10), [](auto&) {}).starts_with("400 partner"));
  BOOST_TEST(journal.empty());
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
