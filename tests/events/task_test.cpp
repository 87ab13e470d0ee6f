// Given a task's history, when it receives a command, then it emits an event or a rejection.
#include <boost/test/unit_test.hpp>

#include <fmt/format.h>

#include "events/task/decide.hpp"
#include "events/task/kinds.hpp"
#include "tests/support/spec.hpp"

namespace waybill {
namespace {

using namespace command;
using schema::Interruption;
using schema::Kind;
using schema::OnAbort;
using schema::ReportStatus;
using test::Spec;

constexpr TaskId successor_id = 128;

struct TaskScenario {
  explicit TaskScenario(Spec spec = {}, bool blocked = false) {
    if (spec.partner.empty()) spec.service = "report";
    if (spec.kind == Kind::unset) spec.kind = Kind::process;
    when(Create{.id = 64,
                .domain = "default",
                .spec = std::make_unique<schema::TaskSpecT>(spec),
                .blocked = blocked});
  }

  /// Returns "TYPE STATUS RUN_STATE" with any retry wait, or the rejection's code, or "nothing".
  std::string when(Command command) {
    event = {};
    const Rejection rejection = decide(task, command, context, event);
    if (!event.seq)
      return rejection == Rejection::none ? "nothing" : make_rejection_error(rejection, task).code;
    const std::string bytes = pack(event);
    if (event.type == EventType::Created) task.created = bytes;
    apply(task.state, get_root<schema::Event>(bytes), make_position(event.seq, 0));
    return fmt::format("{} {} {}{}", EnumNameEventType(event.type), get_status_name(task.state.status),
                       EnumNameRunState(task.state.run_state),
                       event.wait_ms ? fmt::format(" in {}", *event.wait_ms) : "");
  }

  /// Runs the space-separated commands in `names`, and returns the result of the last.
  std::string when(std::string_view names) {
    const std::size_t space = names.find(' ');
    const std::string result = when(make_command(names.substr(0, space)));
    return space == names.npos ? result : when(names.substr(space + 1));
  }

  Command make_command(std::string_view name) const {
    if (name == "hold" || name == "release") return ReconcileStatus{.held = name == "hold"};
    if (name == "regulate") return Regulate{};
    if (name == "unblock") return Unblock{};
    if (name == "block") return Block{};
    if (name == "abandon") return FailUnstarted{"its dependency failed"};
    if (name == "attempt") return Attempt{.node = "node", .worker = "worker", .lease_ms = 30'000};
    if (name == "workflow") return Attempt{.worker = "worker", .is_workflow = true};
    if (name == "checkpoint") return Checkpoint{};
    if (name == "signal" || name == "other_signal") return Signal{.is_awaited = name == "signal"};
    if (name == "early_mdn") return StoreMdn{.mdn_at = 1};
    if (name == "right_mdn" || name == "error_mdn")
      return CompleteAttempt{.result = name == "right_mdn" ? ReportStatus::success : ReportStatus::fail,
                             .suspended_attempt_seq = 2};
    if (name == "resume") return Resume{};
    if (name == "retry") return EndRetryWait{};
    if (name == "force_interrupt") return Interrupt{.force = true};
    if (name == "progress") return Progress{progress};
    if (name == "prolong") return MarkLongRunning{};
    if (name == "erase") return Erase{};
    if (name == "acknowledge")
      return TrackAcknowledgement{EventType::Acknowledged, AcknowledgementStatus::REJECTED};
    if (name == "spawn") return Spawn{192};
    if (name == "delegate") return Delegate{};
    if (name == "join" || name == "join_failed") return Join{name == "join" ? "" : "a child failed"};
    if (name == "interrupt" || name == "inherit") return Interrupt{.inherited = name == "inherit"};
    if (name == "resubmit") return Resubmit{successor_id};
    if (name == "restart" || name == "force") return Restart{.force = name == "force"};
    for (const ReportStatus result : schema::EnumValuesReportStatus()) {
      if (name != EnumNameReportStatus(result)) continue;
      return CompleteAttempt{.result = result, .successor = task.state.resubmit_requested ? successor_id : 0};
    }
    throw std::invalid_argument(std::string(name));
  }

  Task task;
  CommandContext context{.now = 1'000'000};
  schema::EventT event;
  schema::ProgressT progress{.done = 1};
};

using TestCases = std::initializer_list<std::pair<std::string_view, std::string_view>>;

void check_cases(const Spec& spec, TestCases test_cases, std::string_view queue = {}) {
  for (const auto& [commands, expected] : test_cases) {
    TaskScenario scenario(spec);
    scenario.context.queue = queue;
    BOOST_TEST_INFO(commands);
    BOOST_TEST(scenario.when(commands) == expected);
  }
}

Spec make_retry_spec(const Retry& retry, OnAbort on_abort = OnAbort::stay) {
  return {.retry = retry, .on_abort = on_abort};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(task)

BOOST_AUTO_TEST_CASE(each_attempt_outcome_emits_its_event) {
  check_cases({}, {{"attempt", "Attempted RUNNING RUNNING"},
                   {"attempt progress", "Progressed RUNNING RUNNING"},
                   {"attempt prolong", "Prolonged RUNNING RUNNING"},
                   {"attempt prolong prolong", "nothing"},
                   {"attempt success", "Succeeded DONE COMPLETED"},
                   {"attempt fail", "Failed PENDING QUEUED in 300"},
                   {"attempt returned", "Returned PENDING QUEUED"},
                   {"attempt not_started", "Failed FAILED NOT_STARTED"},
                   {"attempt aborted", "Aborted ABORTED ABORTED"},
                   {"abandon", "Failed FAILED NOT_STARTED"}});
}

BOOST_AUTO_TEST_CASE(mdn_decides_the_attempt_of_a_suspended_delivery) {
  check_cases({.partner = "acme"}, {{"attempt early_mdn", "Signaled DELIVERING RUNNING"},
                                    {"attempt suspend", "Suspended PENDING MEDIATING"},
                                    {"attempt suspend success", "stale_attempt"},
                                    {"attempt suspend right_mdn", "Succeeded DONE COMPLETED"},
                                    {"attempt suspend right_mdn right_mdn", "stale_attempt"},
                                    {"attempt suspend error_mdn", "Failed PENDING QUEUED in 300"},
                                    {"attempt suspend error_mdn right_mdn", "Succeeded DONE COMPLETED"},
                                    {"attempt suspend interrupt", "Interrupted STOPPED INTERRUPTED"}});
  TaskScenario scenario({.partner = "acme"});
  scenario.when("attempt suspend error_mdn");
  BOOST_TEST(scenario.task.state.next_attempt_at == scenario.context.now + 300);
}

BOOST_AUTO_TEST_CASE(retry_now_ends_only_a_retry_wait) {
  check_cases({}, {{"attempt fail retry", "Released PENDING QUEUED"},
                   {"attempt fail hold retry", "Released HELD QUEUED"},
                   {"attempt fail hold release retry", "Released PENDING QUEUED"},
                   {"attempt fail retry retry", "no_retry_wait"},
                   {"retry", "no_retry_wait"},
                   {"attempt retry", "no_retry_wait"},
                   {"workflow suspend retry", "no_retry_wait"},
                   {"attempt success retry", "already_final"}});
}

BOOST_AUTO_TEST_CASE(acknowledgement_changes_only_a_done_task) {
  check_cases({.partner = "acme"}, {{"attempt success acknowledge", "Acknowledged DONE COMPLETED"},
                                    {"attempt acknowledge", "not_final"},
                                    {"attempt success erase acknowledge", "erased"}});
  for (const auto& [commands, expected] : TestCases{{"attempt success", "AWAITING"},
                                                    {"attempt success acknowledge erase", "REJECTED"},
                                                    {"attempt success erase", "none"},
                                                    {"attempt success acknowledge force", "none"}}) {
    TaskScenario scenario({.partner = "acme"});
    scenario.context.acknowledgement = AcknowledgementStatus::AWAITING;
    scenario.when(commands);
    BOOST_TEST(EnumNameAcknowledgementStatus(scenario.task.state.acknowledgement) == expected);
  }
}

BOOST_AUTO_TEST_CASE(workflow_suspends_resumes_and_compensates) {
  check_cases({}, {{"workflow checkpoint", "Checkpointed RUNNING RUNNING"},
                   {"workflow suspend", "Suspended PENDING MEDIATING"},
                   {"workflow suspend checkpoint", "stale_attempt"},
                   {"workflow suspend attempt", "not_waiting"},
                   {"workflow suspend unblock", "nothing"},
                   {"workflow suspend other_signal", "Signaled PENDING MEDIATING"},
                   {"workflow suspend signal", "Signaled PENDING QUEUED"},
                   {"workflow suspend signal resume", "nothing"},
                   {"workflow suspend resume", "Released PENDING QUEUED"},
                   {"workflow success signal", "already_final"},
                   {"workflow aborted", "Aborted PENDING QUEUED in 300"},
                   {"workflow suspend resubmit", "is_workflow"},
                   {"workflow suspend inherit", "InterruptRequested PENDING QUEUED"},
                   {"workflow suspend interrupt interrupt", "already_interrupting"},
                   {"workflow suspend interrupt force_interrupt", "Interrupted STOPPED INTERRUPTED"},
                   {"workflow suspend interrupt workflow", "Attempted RUNNING INTERRUPTING"},
                   {"workflow interrupt returned", "Returned PENDING QUEUED"},
                   {"workflow interrupt aborted", "Aborted PENDING QUEUED in 300"}});
  check_cases({.partner = "acme"}, {{"signal", "not_a_workflow"}});
  check_cases({.interruption = schema::Interruption::none},
              {{"workflow suspend interrupt", "not_interruptible"}});
}

BOOST_AUTO_TEST_CASE(each_rejection_has_its_code) {
  check_cases({}, {{"success", "stale_attempt"},
                   {"attempt success fail", "stale_attempt"},
                   {"attempt fail progress", "stale_attempt"},
                   {"attempt attempt", "not_waiting"},
                   {"attempt success attempt", "not_waiting"},
                   {"attempt abandon", "not_waiting"},
                   {"attempt delegate", "not_waiting"},
                   {"attempt success interrupt", "already_final"},
                   {"attempt success spawn", "already_final"},
                   {"attempt interrupt interrupt", "already_interrupting"},
                   {"attempt resubmit", "not_resubmittable"},
                   {"restart", "not_final"},
                   {"attempt force", "not_final"},
                   {"attempt success restart", "already_done"},
                   {"resubmit force", "was_resubmitted"}});
  check_cases({.kind = Kind::agent}, {{"resubmit", "kind_forbids"}});
  check_cases({.kind = Kind::transmission}, {{"attempt progress interrupt", "past_first_progress"}});
  check_cases({.interruption = Interruption::none}, {{"attempt interrupt", "not_interruptible"}});
  check_cases({.interruption = Interruption::resubmittable},
              {{"attempt spawn success resubmit", "waits_for_children"}});
}

BOOST_AUTO_TEST_CASE(backoff_is_10_20_and_40_seconds_and_restart_resets_it) {
  TaskScenario scenario(make_retry_spec({.limit = 3, .wait_ms = 10'000, .factor = 2}));
  for (const Millis wait : {10'000, 20'000, 40'000}) {
    BOOST_TEST(scenario.when("attempt fail") == fmt::format("Failed PENDING QUEUED in {}", wait));
    BOOST_TEST(scenario.task.state.next_attempt_at == scenario.context.now + wait);
  }
  BOOST_TEST(scenario.when("attempt fail") == "Failed FAILED COMPLETED");
  BOOST_TEST((scenario.event.final && scenario.task.state.retries == 3));
  BOOST_TEST(scenario.when("restart attempt fail") == "Failed PENDING QUEUED in 10000");
}

BOOST_AUTO_TEST_CASE(abort_uses_a_retry_and_return_does_not) {
  check_cases(make_retry_spec({.limit = 1}, OnAbort::retry),
              {{"attempt aborted", "Aborted PENDING QUEUED in 300"},
               {"attempt aborted attempt aborted", "Aborted ABORTED ABORTED"},
               {"attempt returned attempt fail", "Failed PENDING QUEUED in 300"},
               {"attempt interrupt aborted", "Aborted ABORTED ABORTED"}});
}

BOOST_AUTO_TEST_CASE(executor_can_forbid_delay_or_exempt_a_retry) {
  const auto fail_attempt = [](CompleteAttempt outcome, std::uint32_t limit) {
    TaskScenario scenario(make_retry_spec({.limit = limit}));
    scenario.when("attempt");
    outcome.result = ReportStatus::fail;
    return scenario.when(outcome);
  };
  BOOST_TEST(fail_attempt({.may_retry = false}, 5) == "Failed FAILED COMPLETED");
  BOOST_TEST(fail_attempt({.retry_after_ms = 299}, 5) == "Failed PENDING QUEUED in 300");
  BOOST_TEST(fail_attempt({.retry_after_ms = 301}, 5) == "Failed PENDING QUEUED in 301");
  BOOST_TEST(fail_attempt({.is_retry_exempt = true}, 0) == "Failed PENDING QUEUED in 0");
}

BOOST_AUTO_TEST_CASE(task_that_finishes_despite_interrupt_request_is_completed) {
  check_cases({.interruption = Interruption::resubmittable},
              {{"interrupt", "Interrupted STOPPED INTERRUPTED"},
               {"attempt interrupt", "InterruptRequested RUNNING INTERRUPTING"},
               {"attempt interrupt interrupted", "Interrupted STOPPED INTERRUPTED"},
               {"attempt interrupt returned", "Interrupted STOPPED INTERRUPTED"},
               {"attempt interrupt success", "Succeeded DONE COMPLETED"},
               {"attempt interrupt fail", "Failed FAILED COMPLETED"},
               {"resubmit", "Resubmitted STOPPED RESUBMITTED"},
               {"attempt resubmit interrupted", "Resubmitted STOPPED RESUBMITTED"},
               {"attempt resubmit success", "Succeeded DONE COMPLETED"},
               {"attempt success force", "Restarted PENDING QUEUED"},
               {"interrupt restart attempt fail", "Failed PENDING QUEUED in 300"}});
  check_cases({.kind = Kind::action, .interruption = Interruption::none},
              {{"inherit", "Interrupted STOPPED INTERRUPTED"}, {"attempt inherit", "not_interruptible"}});
}

BOOST_AUTO_TEST_CASE(parent_stays_running_until_children_are_final) {
  check_cases({}, {{"attempt spawn spawn", "nothing"},
                   {"attempt spawn join", "nothing"},
                   {"attempt spawn success", "Delegated RUNNING RUNNING"},
                   {"attempt spawn success join", "Succeeded DONE COMPLETED"},
                   {"attempt spawn success join_failed", "Failed FAILED COMPLETED"},
                   {"delegate interrupt", "Interrupted STOPPED INTERRUPTED"}});
}

BOOST_AUTO_TEST_CASE(waiting_delivery_status_follows_partner_state) {
  check_cases({.partner = "acme"}, {{"attempt", "Attempted DELIVERING RUNNING"},
                                    {"hold", "Held HELD QUEUED"},
                                    {"hold hold", "nothing"},
                                    {"attempt hold", "nothing"},
                                    {"hold release", "Released PENDING QUEUED"},
                                    {"regulate", "Regulated RATE-REGULATED QUEUED"},
                                    {"regulate regulate", "nothing"},
                                    {"hold regulate", "nothing"}});
  check_cases({.partner = "acme"},
              {{"release", "Queued QUEUED QUEUED"},
               {"hold release", "Released QUEUED QUEUED"},
               {"attempt fail", "Failed QUEUED QUEUED in 300"}},
              "nightly");
}

BOOST_AUTO_TEST_CASE(blocked_task_rejects_attempt_until_unblocked) {
  TaskScenario scenario({}, true);
  BOOST_TEST(scenario.when("attempt") == "not_waiting");
  BOOST_TEST(scenario.when("unblock") == "Released NEW QUEUED");
  BOOST_TEST(scenario.when("unblock") == "nothing");
  BOOST_TEST(scenario.when("block") == "Queued NEW MEDIATING");
  BOOST_TEST(scenario.when("unblock attempt block") == "not_waiting");
}

BOOST_AUTO_TEST_CASE(long_delay_is_preserved_and_past_run_at_is_due_immediately) {
  constexpr Millis day = 86'400'000;
  for (const Millis delay : {30 * day, 300 * 365 * day, INT64_MAX}) {
    const TaskScenario scenario({.delay_ms = delay});
    BOOST_TEST(scenario.task.state.next_attempt_at ==
               (delay == INT64_MAX ? timestamp_max : scenario.context.now + delay));
  }
  BOOST_TEST(TaskScenario({.run_at = 0}).task.state.next_attempt_at == 0);
}

BOOST_AUTO_TEST_CASE(allowed_actions_match_kind_table) {
  // One group each for interrupt and resubmit in three states: waiting, running, and after progress. Each
  // group has one character for the interruptions none, interruptible and resubmittable.
  const std::pair<Kind, std::string_view> table[] = {{Kind::process, "yyy -yy -yy yyy --y --y "},
                                                     {Kind::action, "-yy -yy -yy --- --- --- "},
                                                     {Kind::agent, "yyy yyy yyy --- --- --- "},
                                                     {Kind::agent_action, "-yy -yy -yy --- --- --- "},
                                                     {Kind::transmission, "yyy yyy --- yyy yyy --- "}};
  for (const auto& [kind, expected] : table) {
    std::string accepted, offered;
    for (const schema::Action action : {schema::Action::interrupt, schema::Action::resubmit}) {
      for (const char* history : {"attempt fail", "attempt", "attempt progress"}) {
        for (const auto interruption :
             {Interruption::none, Interruption::interruptible, Interruption::resubmittable}) {
          TaskScenario scenario({.kind = kind, .interruption = interruption});
          scenario.when(history);
          offered += std::ranges::count(list_allowed_actions(scenario.task), action) ? 'y' : '-';
          scenario.when(EnumNameAction(action));
          accepted += scenario.event.seq ? 'y' : '-';
        }
        offered += ' ';
        accepted += ' ';
      }
    }
    BOOST_TEST(accepted == expected);
    BOOST_TEST(offered == expected);
  }
}

BOOST_AUTO_TEST_CASE(item_count_makes_only_actions_and_transmissions_long_running) {
  // One character each for 99, 100 and 101 items, and for a task with `long_running` set.
  const std::pair<Kind, std::string_view> table[] = {{Kind::process, "---y"},
                                                     {Kind::action, "-yyy"},
                                                     {Kind::agent, "---y"},
                                                     {Kind::agent_action, "---y"},
                                                     {Kind::transmission, "--yy"}};
  for (const auto& [kind, expected] : table) {
    std::string found;
    for (const int items : {99, 100, 101, 0}) {
      found +=
          starts_long_running(Spec{.kind = kind, .items = items, .long_running = !items}, 100) ? 'y' : '-';
    }
    BOOST_TEST(found == expected);
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill
