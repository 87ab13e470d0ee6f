// Tests faults that need an exact order of events. Most are injected at every possible step.
#include <boost/test/unit_test.hpp>

#include "tests/simulation/scenario.hpp"
#include "tests/support/node_requests.hpp"

namespace waybill::simulation {
namespace {

using schema::Action;
using schema::ReportStatus;
using namespace test;

NodeSettings make_serial_settings() {
  NodeSettings settings;
  settings.services["report"].concurrency = 1;
  return settings;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(interleavings)

BOOST_AUTO_TEST_CASE(completion_between_lease_timer_and_its_handler_stays_done) {
  std::string outcomes;
  for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
    Scenario scenario;
    const TaskId id = scenario.submit({.service = "report"});
    const std::uint64_t token = scenario.claim_attempt();
    scenario.world.run_for(999);
    // The first step fires the lease timer.
    BOOST_REQUIRE(scenario.world.step(scenario.world.clock.steady() + 1));
    has_more_steps = scenario.run_steps(steps);
    const bool is_accepted = scenario.report(id, token, ReportStatus::success);
    scenario.world.run_for(5'000);
    BOOST_TEST(scenario.get_history(id) ==
               (is_accepted ? "Created Attempted Succeeded" : "Created Attempted Aborted"));
    outcomes += is_accepted ? 'D' : 'A';
  }
  BOOST_TEST((outcomes.front() == 'D' && outcomes.back() == 'A'), outcomes);
}

BOOST_AUTO_TEST_CASE(signal_at_any_step_of_a_timeout_resumes_the_workflow_once) {
  std::set<std::string> histories;
  for (const bool crashes : {false, true}) {
    for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
      Scenario scenario;
      const TaskId id = scenario.submit({.service = "report"});
      schema::ClaimT claim = Scenario::make_claim();
      claim.workflows = claim.services;
      schema::ReportT report =
          make_signed_report(id, scenario.send_and_wait(claim).attempts.at(0)->token, ReportStatus::suspend);
      report.workflow = std::make_unique<schema::WorkflowReportT>();
      report.workflow->until = scenario.world.clock.now() + 500;
      report.workflow->signals = {"approval"};
      const Reply suspension = scenario.send_and_wait(make_reports(std::move(report)));
      BOOST_REQUIRE(suspension.results.at(0)->is_suspended);
      scenario.world.run_for(499);
      scenario.world.clock.advance(steps > 0);
      has_more_steps = scenario.run_steps(steps);
      if (crashes) scenario.restart();
      schema::SignalT signal;
      signal.task = id;
      signal.entry = to_unique_ptr(schema::WorkflowEntryT{
          .type = schema::EntryType::signal, .name = "approval", .idempotency_key = "k"});
      BOOST_TEST(scenario.send_and_wait(signal).created);
      scenario.world.run_for(5'000);
      BOOST_TEST(scenario.send_and_wait(claim).attempts.at(0)->workflow->entries.size() == 1U);
      histories.insert(scenario.get_history(id));
    }
  }
  const std::set<std::string> expected{"Created Attempted Suspended Signaled Attempted",
                                       "Created Attempted Suspended Released Signaled Attempted"};
  BOOST_TEST(histories == expected, boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(failure_at_any_shutdown_step_is_retried_exactly_once) {
  for (const bool delivery : {false, true}) {
    for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
      Scenario scenario;
      scenario.send_and_wait(make_put("acme", schema::PartnerT{}));
      scenario.cluster.next_plan = [] { return AttemptPlan{.duration = 100, .result = ReportStatus::fail}; };
      const TaskId id =
          scenario.submit(delivery ? Spec{.partner = "acme"} : Spec{.service = std::string(local_service)});
      scenario.cluster.next_plan = [] { return AttemptPlan{}; };
      scenario.world.run_for(99);
      scenario.world.clock.advance(1);
      has_more_steps = scenario.run_steps(steps);
      scenario.cluster.shut_down(0);
      scenario.world.run_for(100);
      scenario.cluster.start(0);
      scenario.world.run_for(60'000);
      BOOST_TEST(scenario.get_history(id) == "Created Attempted Failed Attempted Succeeded");
    }
  }
}

BOOST_AUTO_TEST_CASE(accepted_duplicate_submission_is_readable_after_first_commit_fails) {
  const schema::SubmitT keyed =
      make_submit(make_submission(Spec{.service = "report", .idempotency_key = "order-1"}));
  std::set<std::string> outcomes;
  for (const auto append_outcome : {AppendOutcome::lost, AppendOutcome::stored_unacknowledged}) {
    for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
      Scenario scenario;
      scenario.world.faults.next_append = append_outcome;
      const Scenario::ReplySlot first = scenario.send(keyed);
      has_more_steps = scenario.run_steps(steps);
      const Reply second = scenario.send_and_wait(keyed);
      BOOST_REQUIRE(first->value().problem);
      outcomes.insert(second.problem ? "rejected" : second.created ? "created" : "found");

      const TaskId id = scenario.send_and_wait(keyed).ids.at(0);
      BOOST_TEST((second.problem || second.ids.at(0) == id));
      BOOST_TEST((scenario.cluster.history().tasks.size() == 1 && scenario.get_history(id) == "Created"));
    }
  }
  BOOST_TEST(outcomes.size() == 3);
}

BOOST_AUTO_TEST_CASE(long_delay_expires_on_time_without_busy_waiting) {
  constexpr Millis day = 86'400'000;
  for (const Millis delay : {30 * day, 300 * 365 * day}) {
    Scenario scenario;
    const TaskId id = scenario.submit({.service = std::string(local_service), .delay_ms = delay});
    int steps = 0;
    for (const Millis until = scenario.world.clock.steady() + 100'000; scenario.world.step(until);) ++steps;
    // The shard polls the wall clock once a second, which takes three steps.
    BOOST_TEST(steps < 400);
    scenario.world.step_wall_clock(scenario.get_task(id).state.next_attempt_at - scenario.world.clock.now() -
                                   2'000);
    scenario.world.run_for(1'999);
    BOOST_TEST(scenario.get_history(id) == "Created");
    scenario.world.run_for(1);
    BOOST_TEST(scenario.get_history(id) == "Created Attempted Succeeded");
  }
}

BOOST_AUTO_TEST_CASE(crash_during_claim_releases_concurrency_slot) {
  std::set<std::string> histories;
  for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
    Scenario scenario(make_serial_settings());
    const TaskId first = scenario.submit({.service = "report"});
    scenario.submit({.service = "report"});
    scenario.send(Scenario::make_claim());
    has_more_steps = scenario.run_steps(steps);
    scenario.restart();
    scenario.world.run_for(1'000);
    histories.insert(scenario.get_history(first));
    BOOST_TEST(scenario.send_and_wait(Scenario::make_claim()).attempts.size() == 1);
  }
  BOOST_TEST((histories == std::set<std::string>{"Created", "Created Attempted Aborted"}));
}

BOOST_AUTO_TEST_CASE(interrupt_timeout_and_lease_expiry_release_concurrency_slot) {
  for (const std::string_view outcome : {"InterruptRequested Interrupted", "Failed", "Aborted"}) {
    Scenario scenario(make_serial_settings());
    const TaskId holder = scenario.submit(
        {.service = "report", .retry = Retry{.limit = 0}, .timeout_ms = outcome == "Failed" ? 500 : 0});
    const TaskId next = scenario.submit({.service = "report"});
    const std::uint64_t token = scenario.claim_attempt();
    BOOST_TEST(scenario.send_and_wait(Scenario::make_claim()).attempts.empty());
    if (outcome.starts_with("Interrupt")) {
      scenario.send_and_wait(test::make_act(Action::interrupt, holder));
      scenario.report(holder, token, ReportStatus::interrupted);
    }
    scenario.world.run_for(1'000);
    BOOST_TEST(scenario.get_history(holder) == "Created Attempted " + std::string(outcome));
    BOOST_TEST(scenario.send_and_wait(Scenario::make_claim()).attempts.at(0)->task == next);
  }
}

BOOST_AUTO_TEST_CASE(task_is_recovered_from_events_after_actor_failure) {
  Scenario scenario;
  const TaskId id = scenario.submit({.service = "report"});
  const std::uint64_t token = scenario.claim_attempt();
  // An event with this `by` exceeds commit_bytes_max, so the actor throws when it writes the event.
  scenario.world.expected_error = "a commit exceeds its size limit";
  const Reply reply =
      scenario.send_and_wait(test::make_act(Action::interrupt, id), std::string(commit_bytes_max, 'x'));
  BOOST_TEST((reply.problem && reply.problem->kind == 503));
  scenario.world.run_for(1'500);
  BOOST_TEST(scenario.report(id, token, ReportStatus::success));
  BOOST_TEST(scenario.get_history(id) == "Created Attempted Succeeded");
}

BOOST_AUTO_TEST_CASE(interrupt_reaches_all_descendants_despite_crash_at_any_step) {
  for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
    Scenario scenario;
    const TaskId parent = scenario.submit({.service = "report"});
    for (int i = 0; i < 20; ++i) {
      const TaskId child = scenario.submit({.service = "report", .parent = format_id(parent)});
      scenario.submit({.service = "report", .parent = format_id(child)});
    }
    scenario.send(test::make_act(Action::interrupt, parent));
    has_more_steps = scenario.run_steps(steps);
    scenario.restart();
    const Status status = scenario.get_task(parent).state.status;
    BOOST_TEST((has_more_steps || status == Status::STOPPED));
    BOOST_TEST(std::ranges::all_of(scenario.cluster.history().tasks,
                                   [&](const auto& entry) { return entry.second.state.status == status; }));
  }
}

BOOST_AUTO_TEST_CASE(schedule_creates_one_task_per_due_time_across_owner_changes) {
  Scenario scenario({}, 2);
  schema::ScheduleT schedule = make_repeat_schedule(1'000, Spec{.service = "report"});
  schedule.overlap = true;
  scenario.send_and_wait(make_put("tick", std::move(schedule)));
  const Timestamp start_time = scenario.world.clock.now();
  for (const std::size_t owner : {1, 0}) {
    scenario.cluster.move_shard(0, owner);
    scenario.world.run_for(3'000);
  }
  scenario.cluster.freeze(0, 4'000);
  scenario.world.run_for(2'000);
  scenario.cluster.move_shard(0, 1);
  scenario.world.run_for(4'000);

  Timestamp due = start_time;
  for (const auto& [id, task] : scenario.cluster.history().tasks)
    BOOST_TEST(*task.spec().run_at() == (due += 1'000));
  BOOST_TEST(due == scenario.world.clock.now());
}

BOOST_AUTO_TEST_CASE(resubmitted_job_keeps_its_target_node) {
  Scenario scenario({}, 2);
  scenario.cluster.next_plan = [] { return AttemptPlan{.duration = 3'000}; };
  schema::TaskSpecT spec =
      Spec{.service = std::string(local_service), .interruption = schema::Interruption::resubmittable};
  spec.target_node = "b";
  const TaskId id = scenario.send_and_wait(make_submit(make_submission(std::move(spec)))).ids.at(0);
  scenario.send_and_wait(test::make_act(Action::resubmit, id));
  scenario.world.run_for(10'000);
  BOOST_TEST(scenario.get_history(scenario.get_task(id).successor) == "Created Attempted Succeeded");
}

BOOST_AUTO_TEST_CASE(restarted_delivery_to_ordered_partner_reacquires_mediation_key) {
  Scenario scenario;
  schema::PartnerT partner;
  partner.ordered = true;
  scenario.send_and_wait(make_put("acme", std::move(partner)));
  scenario.cluster.next_plan = [] { return AttemptPlan{.duration = 100, .result = ReportStatus::fail}; };
  const Spec spec{.partner = "acme", .retry = Retry{.limit = 0}, .mediation_key = "order-1"};
  const TaskId first = scenario.submit(spec);
  const TaskId second = scenario.submit(spec);
  // The attempt's token selects the failure's cause, and some causes use no retry or hold the partner.
  for (int count = 0; count < 20 && scenario.get_task(first).is_unfinished(); ++count) {
    scenario.send_and_wait(make_entity_change(ChangeType::release, EntityType::partner, "acme"));
    scenario.world.run_for(100);
  }
  scenario.cluster.next_plan = [] { return AttemptPlan{}; };
  BOOST_REQUIRE((scenario.get_task(second).state.run_state == RunState::QUEUED));

  scenario.send_and_wait(test::make_act(Action::restart, first));
  scenario.send_and_wait(make_entity_change(ChangeType::release, EntityType::partner, "acme"));
  BOOST_TEST((scenario.get_history(first).ends_with("Succeeded") &&
              scenario.get_history(second).ends_with("Succeeded")));
  BOOST_TEST(scenario.get_task(first).state.last < scenario.get_task(second).state.attempted);
}

BOOST_AUTO_TEST_CASE(child_queued_behind_parent_at_ordered_partner_is_rejected) {
  for (const bool ordered : {false, true}) {
    Scenario scenario;
    schema::PartnerT partner;
    partner.ordered = ordered;
    scenario.send_and_wait(make_put("acme", std::move(partner)));
    const TaskId parent = scenario.submit({.partner = "acme", .delay_ms = 1'000});
    const Reply reply = scenario.send_and_wait(
        make_submit(make_submission(Spec{.partner = "acme", .parent = format_id(parent)})));
    BOOST_TEST((reply.problem && reply.problem->detail.starts_with("partner is ordered")) == ordered);
  }
}

BOOST_AUTO_TEST_CASE(done_dependency_stays_satisfied_after_its_restart_and_a_crash) {
  Scenario scenario;
  const TaskId done = scenario.submit({.service = std::string(local_service), .mediation_key = "x"});
  const TaskId slow = scenario.submit({.service = "report"});
  const TaskId last = scenario.submit({.service = std::string(local_service),
                                       .mediation_key = "x",
                                       .after = {format_id(done), format_id(slow)}});
  scenario.send_and_wait(test::make_act(Action::restart, done, /*force=*/true));
  scenario.restart();
  scenario.report(slow, scenario.claim_attempt(), ReportStatus::success);
  BOOST_TEST(scenario.get_history(last) == "Created Released Attempted Succeeded");
  BOOST_TEST(scenario.get_history(done).ends_with("Restarted Released Attempted Succeeded"));
}

BOOST_AUTO_TEST_CASE(child_that_fails_after_parent_interrupt_is_not_retried) {
  Scenario scenario;
  const TaskId parent = scenario.submit({.service = "other"});
  const TaskId child = scenario.submit(
      {.service = "report", .parent = format_id(parent), .interruption = schema::Interruption::none});
  const std::uint64_t token = scenario.claim_attempt();
  scenario.send_and_wait(test::make_act(Action::interrupt, parent));
  scenario.report(child, token, ReportStatus::fail);
  BOOST_TEST(scenario.get_history(child) == "Created Attempted Failed Interrupted");
}

BOOST_AUTO_TEST_CASE(fenced_owner_does_not_renew_expired_lease) {
  Scenario scenario({}, 2);
  const TaskId id = scenario.submit({.service = "report"});
  const std::uint64_t token = scenario.claim_attempt();
  scenario.cluster.freeze(0, 2'000);
  scenario.cluster.move_shard(0, 1, 10'000);
  scenario.world.run_for(1'500);
  BOOST_REQUIRE(scenario.get_history(id) == "Created Attempted Aborted");
  std::vector<Scenario::ReplySlot> slots;
  for (int i = 0; i < 8; ++i)
    slots.push_back(scenario.send(make_reports(make_report(id, token, ReportStatus::progress))));
  scenario.world.run_for(1'000);
  int old_owner_reply_count = 0;
  for (const Scenario::ReplySlot& slot : slots) {
    const Reply& reply = slot->value();
    old_owner_reply_count += reply.problem != nullptr;
    BOOST_TEST((reply.problem || !reply.results.at(0)->ok));
  }
  BOOST_TEST(old_owner_reply_count > 0);
}

BOOST_AUTO_TEST_CASE(lease_renewals_and_empty_claims_write_no_commit) {
  Scenario scenario({}, 2);
  scenario.cluster.next_plan = [] { return AttemptPlan{.duration = 3'600'000}; };
  const TaskId local = scenario.submit({.service = std::string(local_service)});
  const TaskId remote = scenario.submit({.service = "report"});
  const std::uint64_t token = scenario.claim_attempt();
  const auto renew_for = [&](Millis duration) {
    for (; duration > 0; duration -= 500) {
      BOOST_REQUIRE(scenario.report(remote, token, ReportStatus::progress));
      BOOST_REQUIRE(scenario.send_and_wait(Scenario::make_claim()).attempts.empty());
      scenario.world.run_for(500);
    }
  };
  // Both tasks are marked long-running after a minute.
  renew_for(61'000);
  const auto& commits = scenario.cluster.history().commits[0];
  const std::size_t commit_count = commits.size();
  renew_for(120'000);
  BOOST_TEST(commits.size() == commit_count);
  BOOST_TEST(scenario.get_history(local) == "Created Attempted Prolonged");
}

BOOST_AUTO_TEST_CASE(one_empty_commit_replaces_a_failed_ownership_check) {
  Scenario scenario({}, 2);
  const TaskId id = scenario.submit({.service = "report"});
  const std::uint64_t token = scenario.claim_attempt();
  const auto& commits = scenario.cluster.history().commits[0];
  const std::size_t commit_count = commits.size();
  scenario.world.faults.failed_sync = 1;
  const auto reply = scenario.send(make_reports(make_report(id, token, ReportStatus::progress)));
  scenario.world.run_for(499);
  BOOST_TEST(!reply->has_value());
  scenario.world.run_for(1);
  BOOST_TEST(reply->value().results.at(0)->ok);
  BOOST_TEST(commits.size() == commit_count + 1);
}

BOOST_AUTO_TEST_CASE(renewal_by_previous_owner_counts_until_new_owner_commits) {
  int renewal_count = 0;
  for (int steps = 0, has_more_steps = true; has_more_steps; ++steps) {
    Scenario scenario({}, 2);
    const TaskId id = scenario.submit({.service = "report"});
    const std::uint64_t token = scenario.claim_attempt();
    scenario.cluster.move_shard(0, 1, 10'000);
    has_more_steps = scenario.run_steps(steps);
    scenario.cluster.freeze(1, 600);
    scenario.world.run_for(300);
    std::vector<Scenario::ReplySlot> slots;
    while (slots.size() < 8)
      slots.push_back(scenario.send(make_reports(make_report(id, token, ReportStatus::progress))));
    scenario.world.run_for(0);
    const bool is_renewed =
        std::ranges::any_of(slots, [](const auto& slot) { return *slot && !(*slot)->problem; });
    renewal_count += is_renewed;
    scenario.world.run_for(999);
    BOOST_TEST((!is_renewed || scenario.get_history(id) == "Created Attempted"));
  }
  BOOST_TEST(renewal_count > 0);
}

BOOST_AUTO_TEST_CASE(fenced_owner_rejects_lookup_of_task_created_by_new_owner) {
  Scenario scenario({}, 2);
  const schema::SubmitT keyed =
      make_submit(make_submission(Spec{.service = "report", .idempotency_key = "k"}));
  scenario.cluster.freeze(0, 3'000);
  scenario.cluster.move_shard(0, 1);
  // Some requests wait at the frozen old owner, which looks up the key when it resumes.
  std::vector<Scenario::ReplySlot> slots;
  while (slots.size() < 8) slots.push_back(scenario.send(keyed));
  scenario.world.run_for(5'000);
  BOOST_TEST(scenario.cluster.history().tasks.size() == 1);
  BOOST_TEST(std::ranges::any_of(slots, [](const Scenario::ReplySlot& slot) {
    const auto& problem = slot->value().problem;
    return problem && problem->detail.contains("a later owner");
  }));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::simulation
