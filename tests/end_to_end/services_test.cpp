// Tests configured commands, service limits, and lost attempts.
#include <algorithm>
#include <csignal>
#include <sstream>

#include <boost/json/array.hpp>

#include "tests/support/suite_server.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(services, SuiteServer, *SuiteServer::with_config(R"toml(
[services.script]
command = ["sh", "-c", 'eval "$(tr -d \")"']
kill_grace_ms = 200

[services.shout]
command = ["tr", "a-z", "A-Z"]

[services.missing]
command = ["./no-such-program"]

[services.shared]
command = ["sh", "-c", "until test -e go; do sleep 0.02; done; echo $WAYBILL_DOMAIN >> turns"]
concurrency = 1
domains = ["default", "a", "b", "c", "d", "e"]

[services.narrow]
concurrency = 1

[services.slow]
rate = { limit = 2, per_ms = 200 }

[services.stubborn]
on_abort = "retry"
retry = { limit = 2, wait_ms = 1 }
)toml"))

std::string submit_script(const SuiteServer& api, const std::string& script,
                          boost::json::object fields = {}) {
  fields["service"] = "script";
  fields["input"] = script;
  return api.submit_job(fields);
}

/// Logs the process ids of a child and of an orphaned grandchild in a new session.
const std::string spawning_script =
    R"(sleep 600 & echo $! >&2; (setsid sh -c 'echo $$ ready >&2; exec sleep 600' &); wait)";

/// Returns the logged process ids, followed by the command's own.
std::vector<int> wait_for_processes(const SuiteServer& api, const std::string& id) {
  BOOST_REQUIRE(wait_until([&] {
    std::string log = api.get_log(id);
    return std::ranges::count(log, '\n') == 2 && log.contains("ready");
  }));
  std::vector<int> processes;
  std::istringstream lines(api.get_log(id));
  for (std::string line; std::getline(lines, line);) processes.push_back(std::stoi(line));
  processes.push_back(get_integer(api.get_task(id), "/process_id"));
  return processes;
}

bool is_alive(int process) { return kill(process, 0) == 0; }

BOOST_AUTO_TEST_CASE(command_reports_output_progress_and_log) {
  const std::string id = submit_script(*this, "echo ::progress 3/4 >&2; echo half >&2; echo 9007199254740993",
                                       {{"origin", {{"name", "night run"}}}});
  const Json done = wait_for_status(id, "DONE");
  BOOST_TEST(get_integer(done, "/output") == 9007199254740993);
  BOOST_TEST(JsonBody(done.at("progress")).text == R"({"done":3,"total":4})");
  BOOST_TEST(get_string(done, "/node") + ", " + get_string(done, "/origin/name") == "node-a, night run");
  BOOST_TEST(get_timestamp(done, "/started_at") >= get_timestamp(done, "/created_at"));
  BOOST_TEST(get_log(id) == "half\n");
}

BOOST_AUTO_TEST_CASE(failing_command_is_retried_and_missing_command_is_not_started) {
  const std::string id = submit_script(*this, "echo try $WAYBILL_ATTEMPT >&2; exit 3",
                                       {{"retry", {{"limit", 1}, {"wait_ms", 1}}}});
  BOOST_TEST(get_string(wait_for_status(id, "FAILED"), "/transport_message") ==
             "sh exited with status 3: try 2");
  BOOST_TEST(get_log(id) == "try 1\ntry 2\n");
  BOOST_TEST(wait_for_state(submit_job({{"service", "missing"}}), "FAILED") == "FAILED NOT_STARTED");
}

BOOST_AUTO_TEST_CASE(missing_input_is_null_for_local_and_remote_commands) {
  const Process worker(make_cli_options({"work", case_name, "--", "tr", "a-z", "A-Z"}));
  for (const std::string& service : {case_name, std::string("shout")})
    BOOST_TEST(get_string(wait_for_status(submit_job({{"service", service}}), "DONE"), "/output") == "NULL");
}

BOOST_AUTO_TEST_CASE(long_log_keeps_head_and_tail) {
  const std::string id = submit_script(*this, "seq 400000 >&2");
  wait_for_status(id, "DONE");
  const std::string log = get_log(id);
  BOOST_TEST((log.starts_with("1\n2\n") && log.ends_with("\n399999\n400000\n")));
  BOOST_TEST(log.size() < 800'000U);
  BOOST_TEST(log.contains(" bytes left out]"));
}

BOOST_AUTO_TEST_CASE(interrupt_resubmit_and_server_crash_kill_process_tree) {
  std::string id = submit_script(*this, spawning_script);
  std::vector<int> processes = wait_for_processes(*this, id);
  BOOST_TEST(std::ranges::all_of(processes, is_alive));
  post_action(id, "interrupt").ok();
  BOOST_TEST(wait_for_state(id, "STOPPED") == "STOPPED INTERRUPTED");
  BOOST_TEST(std::ranges::none_of(processes, is_alive));

  id = submit_script(*this, spawning_script, {{"interruption", "resubmittable"}});
  processes = wait_for_processes(*this, id);
  post_action(id, "resubmit").ok();
  id = get_string(wait_for_status(id, "STOPPED"), "/resubmitted_as");
  BOOST_TEST(std::ranges::none_of(processes, is_alive));

  processes = wait_for_processes(*this, id);
  server.kill();
  BOOST_TEST(wait_until([&] { return std::ranges::none_of(processes, is_alive); }));
  server.start();
  BOOST_TEST(get_state(id) == "ABORTED ABORTED");
  BOOST_TEST(contains(get_log(id), "ready"));
}

BOOST_AUTO_TEST_CASE(worker_crash_kills_process_tree) {
  const std::string id = submit_job({{"on_abort", "retry"}});
  Process worker(make_cli_options({"work", case_name, "--lease", "3s", "--", "sh", "-c", spawning_script}));
  const std::vector<int> processes = wait_for_processes(*this, id);
  worker.signal(SIGKILL);
  // An abort after an interrupt request is not retried, despite `on_abort`.
  post_action(id, "interrupt").ok();
  BOOST_TEST(wait_until([&] { return std::ranges::none_of(processes, is_alive); }));
  BOOST_TEST(wait_for_state(id, "ABORTED") == "ABORTED ABORTED");
}

BOOST_AUTO_TEST_CASE(command_timeout_fails_attempt_and_releases_slot) {
  std::string last;
  for (int i = 0; i < 5; ++i)
    last = submit_script(*this, "sleep 600", {{"timeout_ms", 50}, {"retry", {{"limit", 0}}}});
  BOOST_TEST(get_string(wait_for_status(last, "FAILED"), "/transport_message") == "timed out after 50 ms");
}

BOOST_AUTO_TEST_CASE(shared_command_serves_domains_round_robin) {
  // With five domains, some share a shard and some do not.
  const std::string domains = "abcde";
  const std::string holder = submit_job({{"service", "shared"}});
  wait_for_status(holder, "RUNNING");
  for (const char domain : domains) {
    put(std::string("/v1/domains/") + domain).ok();
    const boost::json::array jobs(domain == 'a' ? 12 : 2, Json{{"service", "shared"}});
    post(std::string("/v1/tasks/batch?domain=") + domain, Json{{"tasks", jobs}}).ok();
  }
  server.directory.write("go", "");
  BOOST_REQUIRE(wait_until([&] { return list_tasks("service=shared&status=DONE").size() == 21; }));
  std::string domain_order = read_file(server.directory.path() / "turns").substr(sizeof "default");
  std::erase(domain_order, '\n');
  BOOST_TEST_INFO(domain_order);
  BOOST_TEST(domain_order.ends_with("aaaaaa"));
}

BOOST_AUTO_TEST_CASE(next_task_starts_after_any_release_of_concurrency_slot) {
  const Strings ids = {submit_job({{"service", "narrow"}}),
                       submit_job({{"service", "narrow"}, {"timeout_ms", 1}, {"retry", {{"limit", 0}}}}),
                       submit_job({{"service", "narrow"}}), submit_job({{"service", "narrow"}})};
  const std::vector<Json> holders = claim_available("narrow");
  BOOST_REQUIRE(holders.size() == 1U);
  post_action(ids[0], "interrupt").ok();
  BOOST_TEST(claim_available("narrow").empty());
  report(holders[0], "interrupted");
  BOOST_TEST(get_string(claim("narrow"), "/task") == ids[1]);
  BOOST_TEST(get_string(claim("narrow", {{"lease_ms", 1}}), "/task") == ids[2]);
  BOOST_TEST(get_string(claim("narrow"), "/task") == ids[3]);
}

BOOST_AUTO_TEST_CASE(service_rate_limits_attempt_starts) {
  for (int i = 0; i < 5; ++i) submit_job({{"service", "slow"}});
  std::vector<Timestamp> starts;
  for (int i = 0; i < 5; ++i) {
    const Json attempt = claim("slow");
    report(attempt, "success");
    starts.push_back(get_timestamp(get_task(get_string(attempt, "/task")), "/started_at"));
    if (i >= 2) BOOST_TEST(starts[i] - starts[i - 2] >= 200);
  }
}

BOOST_AUTO_TEST_CASE(report_after_lease_expiry_is_rejected) {
  const std::string id = submit_job({{"service", "stubborn"}});
  const Json expired = claim("stubborn", {{"lease_ms", 1}});
  report(claim("stubborn"), "success", {{"output", 2}});
  for (const char* late_status : {"fail", "progress", "success"})
    BOOST_TEST(get_string(report(expired, late_status, {{"output", 1}}), "/code") == "stale_attempt");
  BOOST_TEST(get_history(id) == "Created Attempted Aborted Attempted Succeeded");
  BOOST_TEST(get_integer(get_task(id), "/output") == 2);
}

BOOST_AUTO_TEST_CASE(report_racing_lease_expiry_is_recorded_exactly_if_accepted) {
  std::vector<std::pair<std::string, bool>> accepted;
  for (const int lease_ms : {1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 30, 50, 100}) {
    const std::string id = submit_job();
    accepted.emplace_back(id,
                          report(claim(case_name, {{"lease_ms", lease_ms}}), "success").at("ok").as_bool());
  }
  sleep_ms(100);
  for (const auto& [id, ok] : accepted)
    BOOST_TEST(get_history(id) == (ok ? "Created Attempted Succeeded" : "Created Attempted Aborted"));
}

BOOST_AUTO_TEST_CASE(repeated_lease_expiry_aborts_task_at_retry_limit) {
  const std::string id = submit_job({{"service", "stubborn"}});
  for (int i = 0; i < 3; ++i) claim("stubborn", {{"lease_ms", 1}});
  const Json ended = wait_for_status(id, "ABORTED");
  BOOST_TEST(get_integer(ended, "/retries") == 2);
  BOOST_TEST(contains(get_string(ended, "/transport_message"), "lease expired"));
}

BOOST_AUTO_TEST_CASE(renewals_keep_one_attempt_for_ten_lease_periods) {
  // If a slow machine misses a renewal, retry with a longer lease.
  bool renewed = false;
  for (Millis lease_ms = 150; !renewed && lease_ms < 5000; lease_ms *= 3) {
    const std::string id = submit_job({{"on_abort", "retry"}, {"retry", {{"limit", 0}}}});
    const Json attempt = claim(case_name, {{"lease_ms", lease_ms}});
    const Millis end = system_clock().steady() + 10 * lease_ms;
    do {
      sleep_ms(lease_ms / 5);
      BOOST_TEST(claim_available(case_name).empty());
    } while (report(attempt, "progress").at("ok").as_bool() && system_clock().steady() < end);
    renewed = report(attempt, "success").at("ok").as_bool();
    if (renewed) BOOST_TEST(get_history(id) == "Created Attempted Succeeded");
  }
  BOOST_TEST(renewed);
}

BOOST_AUTO_TEST_CASE(failure_during_shutdown_is_retried_exactly_once) {
  const std::string id =
      submit_script(*this, "test -e failed && exit; until test -e failed; do sleep 0.02; done; exit 1",
                    {{"retry", {{"wait_ms", 0}}}});
  BOOST_REQUIRE(wait_until([&] { return !get_value(get_task(id), "/process_id").is_null(); }));
  server.process().signal(SIGTERM);
  server.directory.write("failed", "");
  BOOST_TEST(server.process().wait().exit_code == 0);
  server.start();
  wait_for_status(id, "DONE");
  BOOST_TEST(get_history(id) == "Created Attempted Failed Attempted Succeeded");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
