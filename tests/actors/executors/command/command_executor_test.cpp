#include "actors/executors/command/command_executor.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <sstream>
#include <thread>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <boost/test/unit_test.hpp>

#include "events/support/limits.hpp"

namespace waybill {
namespace {

using schema::ReportStatus;

struct RunningCommand {
  void start(std::vector<std::string> command, std::string input = "", Millis grace_ms = 60'000) {
    executor = make_command_executor("report", {.command = std::move(command), .kill_grace_ms = grace_ms});
    executor->set_report_sink([this](std::vector<schema::ReportT> batch) {
      const std::lock_guard lock(mutex);
      for (auto& report : batch) {
        if (report.log_skipped) log += "<" + std::to_string(report.log_skipped) + ">";
        log += report.log;
        reports.push_back(std::move(report));
      }
      changed.notify_all();
    });
    std::vector<Assignment> assignments(1);
    assignments[0].attempt.task = task;
    assignments[0].attempt.token = token;
    assignments[0].attempt.attempt = 2;
    assignments[0].attempt.domain = "sales";
    assignments[0].attempt.input = std::move(input);
    executor->start(std::move(assignments));
  }
  void start_script(const std::string& script, Millis grace_ms = 60'000) {
    start({"sh", "-c", script}, "", grace_ms);
  }
  void stop(StopReason reason) { executor->stop(task, token, reason); }

  void wait_until(const std::function<bool()>& condition) {
    std::unique_lock lock(mutex);
    BOOST_REQUIRE(changed.wait_for(lock, std::chrono::seconds(60), condition));
  }
  /// Waits until the script logs `ready`, and returns the process ids that it logged before that.
  std::vector<pid_t> wait_until_ready() {
    std::istringstream stream;
    wait_until([&] { return stream.str(log), log.contains("ready"); });
    return {std::istream_iterator<pid_t>(stream), {}};
  }
  const schema::ReportT& wait_for_outcome() {
    wait_until([&] { return !reports.empty() && reports.back().status != ReportStatus::progress; });
    return reports.back();
  }
  bool has_outcome(ReportStatus status) { return wait_for_outcome().status == status; }

  static constexpr TaskId task = 4711;
  static constexpr std::uint64_t token = 9;
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<schema::ReportT> reports;
  std::string log;
  std::unique_ptr<Executor> executor;
};

bool process_exists(pid_t process) { return kill(process, 0) == 0; }

/// Logs its own process id, a child's, and that of an orphaned grandchild in a new session.
const std::string process_tree_script =
    "echo $$ >&2; sleep 600 & echo $! >&2; (setsid sh -c 'echo $$ ready >&2; exec sleep 600' &); wait";

}  // namespace

BOOST_FIXTURE_TEST_SUITE(command_executor, RunningCommand)

BOOST_AUTO_TEST_CASE(json_numbers_keep_full_precision) {
  const std::string input = R"({"id": 9007199254740993, "long": 123456789012345678901234567890, "é": 1.50})";
  start({"cat"}, input + "\n");
  BOOST_TEST(has_outcome(ReportStatus::success));
  BOOST_TEST(wait_for_outcome().output == input);
  BOOST_TEST(wait_for_outcome().task == task);
  BOOST_TEST(wait_for_outcome().token == token);
  BOOST_TEST(reports.front().process_id > 0);
}

BOOST_AUTO_TEST_CASE(arguments_are_not_shell_expanded_and_non_json_output_is_a_string) {
  start({"printf", "%s\\377\\n", "$HOME; {\"a\":1} *"});
  BOOST_TEST(wait_for_outcome().output == "\"$HOME; {\\\"a\\\":1} *\xEF\xBF\xBD\\n\"");
}

BOOST_AUTO_TEST_CASE(maximum_size_input_and_output_are_accepted) {
  const std::string input = '"' + std::string(limits::value_bytes_max - 2, 'x') + '"';
  start({"cat"}, input);
  BOOST_TEST((wait_for_outcome().output == input));
}

BOOST_AUTO_TEST_CASE(command_may_ignore_its_input) {
  start({"true"}, std::string(limits::mib, '1'));
  BOOST_TEST(has_outcome(ReportStatus::success));
}

BOOST_AUTO_TEST_CASE(unbounded_output_fails_without_retry) {
  start({"yes"});
  BOOST_TEST(has_outcome(ReportStatus::fail));
  BOOST_TEST(!wait_for_outcome().retry);
  BOOST_TEST(wait_for_outcome().message.starts_with("yes wrote over 16 MiB"));
}

BOOST_AUTO_TEST_CASE(nonzero_exit_status_is_retryable_failure) {
  start_script("echo disk full >&2; exit 3");
  BOOST_TEST(has_outcome(ReportStatus::fail));
  BOOST_TEST(wait_for_outcome().retry);
  BOOST_TEST(wait_for_outcome().message == "sh exited with status 3: disk full");
  BOOST_TEST(log == "disk full\n");
}

BOOST_AUTO_TEST_CASE(external_signal_fails_attempt_even_if_host_process_ignores_it) {
  const auto previous_handler = std::signal(SIGPIPE, SIG_IGN);
  start_script("kill -PIPE $$");
  BOOST_TEST(has_outcome(ReportStatus::fail));
  BOOST_TEST(wait_for_outcome().message.starts_with("sh was ended by signal 13"));
  std::signal(SIGPIPE, previous_handler);
}

BOOST_AUTO_TEST_CASE(exit_status_is_reported_when_sigchld_is_ignored) {
  const auto previous_handler = std::signal(SIGCHLD, SIG_IGN);
  start_script("exit 7");
  BOOST_TEST(wait_for_outcome().message == "sh exited with status 7");
  executor.reset();
  std::signal(SIGCHLD, previous_handler);
}

BOOST_AUTO_TEST_CASE(missing_program_is_not_started) {
  start({"./no-such-program"});
  stop(StopReason::interrupt);
  BOOST_TEST(has_outcome(ReportStatus::not_started));
  BOOST_TEST(wait_for_outcome().message == "cannot launch ./no-such-program: No such file or directory");
}

BOOST_AUTO_TEST_CASE(environment_has_task_variables_and_no_secrets) {
  setenv("WAYBILL_TOKEN", "hidden", 1);
  setenv("WAYBILL_SECRET", "hidden", 1);
  setenv("REPORT_DIRECTORY", "kept", 1);
  start_script(
      "echo $WAYBILL_TASK $WAYBILL_ATTEMPT $WAYBILL_SERVICE $WAYBILL_DOMAIN $REPORT_DIRECTORY "
      "$WAYBILL_TOKEN $WAYBILL_SECRET >&2");
  wait_for_outcome();
  BOOST_TEST(log == format_id(task) + " 2 report sales kept\n");
}

BOOST_AUTO_TEST_CASE(file_descriptors_are_not_inherited) {
  const int inheritable_descriptor = open("/dev/null", O_RDONLY);
  start_script("ls /proc/$$/fd; true");
  BOOST_TEST(wait_for_outcome().output == R"("0\n1\n2\n")");
  close(inheritable_descriptor);
}

BOOST_AUTO_TEST_CASE(progress_and_log_are_reported_while_command_runs) {
  start_script(
      "printf '::prog' >&2; sleep 0.2; printf 'ress 3/10\\r\\n::progress soon\\nready' >&2; sleep 600");
  wait_until_ready();
  BOOST_TEST(log == "::progress soon\nready");
  BOOST_REQUIRE(reports.back().progress);
  BOOST_TEST(reports.back().progress->done == 3);
  BOOST_TEST(*reports.back().progress->total == 10);
}

BOOST_AUTO_TEST_CASE(oversized_log_keeps_head_and_tail) {
  start_script("seq 1000000 >&2");
  wait_for_outcome();
  BOOST_TEST(log.starts_with("1\n2\n3\n"));
  BOOST_TEST(log.ends_with("\n999999\n1000000\n"));
  std::size_t total = 0;
  for (const auto& report : reports) total += report.log.size() + report.log_skipped;
  BOOST_TEST(total == 6'888'896u);
}

BOOST_AUTO_TEST_CASE(interrupt_terminates_process_tree) {
  start_script(process_tree_script);
  const auto process_tree = wait_until_ready();
  BOOST_TEST(std::ranges::count_if(process_tree, process_exists) == 3);
  stop(StopReason::interrupt);
  BOOST_TEST(has_outcome(ReportStatus::interrupted));
  BOOST_TEST(std::ranges::none_of(process_tree, process_exists));
}

BOOST_AUTO_TEST_CASE(child_may_clean_up_after_its_shell_exits) {
  start_script("(trap 'sleep 0.3; echo tidied >&2; exit' TERM; echo ready >&2; sleep 600 & wait) & wait");
  wait_until_ready();
  stop(StopReason::interrupt);
  BOOST_TEST(has_outcome(ReportStatus::interrupted));
  BOOST_TEST(log == "ready\ntidied\n");
}

BOOST_AUTO_TEST_CASE(command_that_ignores_sigterm_is_killed_after_grace_period) {
  start_script("trap '' TERM; echo ready >&2; sleep 600", 200);
  wait_until_ready();
  const Millis interrupt_time = system_clock().steady();
  stop(StopReason::interrupt);
  BOOST_TEST(has_outcome(ReportStatus::interrupted));
  BOOST_TEST(wait_for_outcome().message.starts_with("sh was ended by signal 9"));
  BOOST_TEST(system_clock().steady() - interrupt_time >= 200);
}

BOOST_AUTO_TEST_CASE(command_that_exits_zero_after_interrupt_succeeds) {
  start_script("trap 'echo 42; exit 0' TERM; echo ready >&2; sleep 600 & wait");
  wait_until_ready();
  stop(StopReason::interrupt);
  BOOST_TEST(has_outcome(ReportStatus::success));
  BOOST_TEST(wait_for_outcome().output == "42");
}

BOOST_AUTO_TEST_CASE(abandoned_command_is_killed_without_grace_period) {
  start_script("trap '' TERM; " + process_tree_script, 3'600'000);
  const auto process_tree = wait_until_ready();
  stop(StopReason::interrupt);
  stop(StopReason::abandon);
  BOOST_TEST(has_outcome(ReportStatus::aborted));
  BOOST_TEST(std::ranges::none_of(process_tree, process_exists));
}

BOOST_AUTO_TEST_CASE(background_processes_are_killed_after_command_exits) {
  start_script("setsid sleep 600 & echo $!");
  BOOST_TEST(has_outcome(ReportStatus::success));
  BOOST_TEST(!process_exists(std::stoi(wait_for_outcome().output)));
  BOOST_TEST(log.contains("killed background processes that still had stdout or stderr open"));
}

BOOST_AUTO_TEST_CASE(daemon_without_output_pipes_is_killed_without_drain_timeout) {
  start_script("setsid sleep 600 >/dev/null 2>&1 & echo $!");
  BOOST_TEST(!process_exists(std::stoi(wait_for_outcome().output)));
  BOOST_TEST(log == "");
}

BOOST_AUTO_TEST_CASE(filter_output_after_command_exit_is_captured) {
  start({"bash", "-c", "exec > >(sleep 0.1; cat) 2> >(sleep 0.1; cat >&2); echo 42; echo warning >&2"});
  BOOST_TEST(wait_for_outcome().output == "42");
  BOOST_TEST(log == "warning\n");
}

BOOST_AUTO_TEST_CASE(command_that_closes_its_output_runs_to_completion) {
  start_script("exec >/dev/null 2>&1; sleep 0.2; exit 3");
  BOOST_TEST(wait_for_outcome().message == "sh exited with status 3");
}

BOOST_AUTO_TEST_CASE(executor_destructor_kills_commands_without_report) {
  start_script(process_tree_script);
  const auto process_tree = wait_until_ready();
  executor.reset();
  BOOST_TEST(std::ranges::none_of(process_tree, process_exists));
  BOOST_TEST((reports.back().status == ReportStatus::progress));
}

BOOST_AUTO_TEST_CASE(supervisor_crash_fails_attempt) {
  start_script("echo $PPID ready >&2; sleep 600");
  kill(wait_until_ready().at(0), SIGKILL);
  BOOST_TEST(has_outcome(ReportStatus::fail));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill
