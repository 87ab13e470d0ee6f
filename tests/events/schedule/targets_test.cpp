#include <boost/test/unit_test.hpp>

#include "tests/events/schedule/scenario.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(targets, ScheduleScenario)

schema::ScheduleT with_target(std::string_view target,
                              schema::ScheduleT schedule = make_interval_schedule(one_hour)) {
  schedule.target = target;
  return schedule;
}

BOOST_AUTO_TEST_CASE(target_matches_node_name_or_address) {
  set_members({"a", "b"});
  put(with_target("a"), "named");
  put(with_target("b.example:7420"), "addressed");
  advance(one_hour);
  BOOST_TEST(format_runs(one_hour) == "1@a 1@b");
}

BOOST_AUTO_TEST_CASE(target_host_may_be_node_name_or_localhost) {
  BOOST_TEST(matches_node("a:7420", "a", "10.0.0.1:7420"));
  BOOST_TEST(!matches_node("a:7421", "a", "10.0.0.1:7420"));
  BOOST_TEST(matches_node("localhost:7420", "a", "127.0.0.1:7420"));
  BOOST_TEST(!matches_node("localhost:7420", "a", "10.0.0.1:7420"));
  BOOST_TEST(!matches_node("b", "a", ""));
}

BOOST_AUTO_TEST_CASE(run_for_absent_node_is_deferred_and_treated_as_late) {
  put(with_target("b"));
  advance(150 * one_minute);
  BOOST_TEST(get_error([&] { apply_action(ChangeType::run); }).starts_with("409 target b"));
  BOOST_TEST(format_runs() == "");
  set_members({"a", "b"});
  advance(one_hour);
  BOOST_TEST(format_runs(one_hour) == "1@b 3@b");
}

BOOST_AUTO_TEST_CASE(joining_node_gets_child_schedule_in_phase_without_backfill) {
  BOOST_TEST(put(with_target(all_nodes)).children.at(0)->name == "s@a");
  put(with_target(all_nodes, make_once_schedule(start + one_hour)), "once");
  advance(90 * one_minute);
  set_members({"a", "b"});
  advance(one_hour);
  BOOST_TEST(format_runs() == "60@a 60@a 120@a 120@b");
  BOOST_TEST(get_state("once@b").expired);
}

BOOST_AUTO_TEST_CASE(child_schedule_survives_node_restart_but_not_long_absence) {
  set_members({"a", "b", "c"});
  put(with_target(all_nodes));
  apply_action(ChangeType::suspend, "s@c");
  set_members({"a"});
  advance(one_day);
  BOOST_TEST(load_entities().contains("s@b"));
  advance(one_hour);
  BOOST_TEST(!load_entities().contains("s@b"));
  set_members({"a", "b", "c"});
  BOOST_TEST(get_state("s@b").next_run == start + 26 * one_hour);
  BOOST_TEST(get_state("s@c").suspended);
}

BOOST_AUTO_TEST_CASE(deleted_child_schedule_is_not_recreated) {
  set_members({"a", "b"});
  put(with_target(all_nodes));
  apply_action(ChangeType::remove, "s@b");
  put(with_target(all_nodes, make_interval_schedule(2 * one_hour)));
  recover();
  advance(2 * one_hour);
  BOOST_TEST(format_runs(one_hour) == "2@a");
}

BOOST_AUTO_TEST_CASE(child_schedule_is_edited_only_through_parent_even_after_crash) {
  set_members({"a", "b"});
  put(with_target(all_nodes));
  BOOST_TEST(
      get_error([&] { put(make_interval_schedule(one_minute), "s@a"); }).starts_with("409 s@a is a child"));
  put(with_target(all_nodes, make_interval_schedule(2 * one_hour)));
  journal.pop_back();
  simulate_outage(one_minute);
  advance(2 * one_hour);
  BOOST_TEST(format_runs(one_hour) == "2@a 2@b");
}

BOOST_AUTO_TEST_CASE(parent_actions_propagate_to_children) {
  set_members({"a", "b"});
  put(with_target(all_nodes));
  put(make_interval_schedule(one_day), "sA");
  apply_action(ChangeType::suspend);
  set_members({"a", "b", "c"});
  advance(one_hour);
  apply_action(ChangeType::resume, "s@b");
  advance(one_hour);
  apply_action(ChangeType::resume);
  apply_action(ChangeType::run);
  advance(one_hour);
  BOOST_TEST(format_runs(one_hour) == "2@b 3@a 3@b 3@c asked@a asked@b asked@c");
  apply_action(ChangeType::remove);
  BOOST_TEST(load_entities().size() == 1U);
}

BOOST_AUTO_TEST_CASE(target_change_repeats_no_run) {
  put(with_target(all_nodes));
  put(with_target(all_nodes, make_once_schedule(start + one_hour)), "once");
  advance(one_hour);
  put(make_interval_schedule(one_hour));
  put(make_once_schedule(start + one_hour), "once");
  advance(one_hour);
  BOOST_TEST(load_entities().size() == 2U);
  put(with_target(all_nodes));
  advance(one_hour);
  BOOST_TEST(format_runs(one_hour) == "1@a 1@a 2 3@a");
}

BOOST_AUTO_TEST_CASE(parent_state_aggregates_child_states) {
  using enum ScheduleState;
  const Entity parent = *put(with_target(all_nodes)).entity;
  BOOST_TEST((aggregate_child_states(parent, std::array{suspended, running}) == active));
  BOOST_TEST((aggregate_child_states(parent, std::array{expired, active}) == active));
  BOOST_TEST((aggregate_child_states(parent, std::array{suspended, expired}) == suspended));
  BOOST_TEST((aggregate_child_states(parent, std::array{expired, expired}) == expired));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
