// Tests the command line's task commands.
#include <csignal>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "tests/support/suite_server.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(task_commands, SuiteServer, *SuiteServer::with_config(R"(
[services.echo]
command = ["cat"]
)"))

/// Checks that the command succeeds, and returns its stdout without trailing whitespace.
std::string run_and_get_output(const Api& api, const Strings& arguments, const std::string& input = {}) {
  const ProcessResult result = api.run_cli(arguments, input);
  BOOST_TEST(result.exit_code == 0, arguments.front() << ": " << result.err);
  return std::string(absl::StripTrailingAsciiWhitespace(result.out));
}

BOOST_AUTO_TEST_CASE(output_keeps_number_precision_and_has_no_control_characters) {
  const std::string input = R"({"id":9007199254740993})";
  const std::string id = run_and_get_output(*this, {"submit", "echo", input, "--attribute", "who=\x1b[2Jme"});
  for (const Strings& arguments : {Strings{"wait", id}, {"show", id}, {"show", id, "--json"}, {"tasks"}}) {
    const std::string out = run_and_get_output(*this, arguments);
    BOOST_TEST(contains(out, input));
    BOOST_TEST(!out.contains('\x1b'));
  }
  BOOST_TEST(contains(run_and_get_output(*this, {"history", id}), "Succeeded"));
}

BOOST_AUTO_TEST_CASE(submit_options_set_task_fields) {
  const std::string earlier = submit_job();
  const Strings arguments = absl::StrSplit(
      "submit options --json --key k --retries 3 --retry-wait 10s --retry-factor 2 --delay 1h30m --priority "
      "-2 "
      "--timeout 5m --mediation-key m --kind action --items 100 --on-abort retry --origin cron --after " +
          earlier,
      ' ');
  const std::string task = run_and_get_output(*this, arguments);
  for (const char* part :
       {R"("retry":{"limit":3,"wait_ms":10000,"factor":2)", R"("delay_ms":5400000)", R"("priority":-2)",
        R"("timeout_ms":300000)", R"("mediation_key":"m")", R"("long_running":true)", R"("on_abort":"retry")",
        R"("name":"cron")", "MEDIATING"}) {
    BOOST_TEST(contains(task, part));
  }
  BOOST_TEST(run_and_get_output(*this, arguments) == task);
  BOOST_TEST(
      contains(run_and_get_output(*this, {"tasks", "--long-running", "--created-after", "1h"}), "options"));
}

BOOST_AUTO_TEST_CASE(invalid_arguments_are_reported_with_cause) {
  const std::tuple<Strings, int, const char*> invalid_cases[] = {
      {{"sumbit"}, 2, "did you mean \"submit\""},
      {{"tasks", "--staus", "DONE"}, 2, "did you mean \"--status\""},
      {{"tasks", "--status", "FALED"}, 1, "FAILED"},
      {{"submit", "echo", "hello"}, 2, "INPUT must be JSON"},
      {{"submit", "echo", "--delay", "5"}, 2, "a duration such as"},
      {{"submit", "--file", "no-such-file"}, 1, "No such file"},
      {{"show", "nonsense"}, 1, "no task"},
      {{"submit", "echo", "--priority", "1", "--priority", "2"}, 2, "only once"},
      {{"work", "echo", "cat", "-n"}, 2, "put -- before COMMAND"},
      {{"interrupt"}, 2, "give either ids, or a filter"},
      {{"work", "echo", "--", "./no-such-program"}, 1, "not a program"},
  };
  for (const auto& [arguments, code, message] : invalid_cases) {
    const ProcessResult result = run_cli(arguments);
    BOOST_TEST(contains(result.err, message));
    BOOST_TEST(result.exit_code == code);
  }
  BOOST_TEST(contains(with_token("wrong").run_cli({"work", "a", "--", "cat"}).err, "token"));
  BOOST_TEST(contains(
      Api("http://127.0.0.1:" + std::to_string(ReservedPort().number()), token).run_cli({"tasks"}).err,
      "start `waybill serve`"));
  BOOST_TEST(run_and_get_output(*this, {"completion", "words", "--", "tasks", "--st"}) == "--status");
}

void check_help_recursively(const Api& api, Strings path) {
  Strings completion_arguments{"completion", "words", "--"};
  completion_arguments.insert(completion_arguments.end(), path.begin(), path.end());
  completion_arguments.emplace_back();
  const Strings subcommands =
      absl::StrSplit(run_and_get_output(api, completion_arguments), '\n', absl::SkipEmpty());
  path.emplace_back("--help");
  const std::string help = run_and_get_output(api, path);
  BOOST_TEST(contains(help, "Examples:\n"));
  if (subcommands.empty() && path[0] != "serve" && path[0] != "completion")
    BOOST_TEST(contains(help, "  --json "));
  for (const std::string& name : subcommands) {
    path.back() = name;
    check_help_recursively(api, path);
  }
}

BOOST_AUTO_TEST_CASE(every_command_has_examples_and_json_option) { check_help_recursively(*this, {}); }

BOOST_AUTO_TEST_CASE(task_file_is_validated_before_submit_and_may_have_bom_and_crlf) {
  const std::string line = R"({"service":")" + case_name + R"(","input":"Grüße"})";
  const ProcessResult rejected = run_cli({"submit", "--file", "-"}, line + "\n\n{\"servce\":\"a\"}\n{\n");
  BOOST_TEST(rejected.exit_code == 1);
  for (const char* part : {"line 3: ", "did you mean \"service\"", "line 4: ", "nothing was submitted"})
    BOOST_TEST(contains(rejected.err, part));
  const ProcessResult unknown =
      run_cli({"submit", "--file", "-"}, line + "\n" + R"({"partner":"nobody","document":{"content":""}})");
  BOOST_TEST(contains(unknown.err, "line 2: partner nobody does not exist"));
  BOOST_TEST(contains(run_cli({"submit", "--file", "-"}, "[\n" + line + ",\n{}]\n").err, "item 2: "));
  BOOST_TEST(contains(run_cli({"submit", "--file", "-"}, "\r\n").err, "holds no tasks"));
  BOOST_TEST(list_tasks("service=" + case_name).empty());

  const Strings keyed{"submit", "--file", "-", "--key", "import"};
  const std::string ids = run_and_get_output(*this, keyed, line + "\n" + line + "\n");
  BOOST_TEST(run_and_get_output(*this, keyed, "\xef\xbb\xbf" + line + "\r\n\r\n " + line) == ids);
  BOOST_TEST(list_tasks("service=" + case_name).size() == 2U);
  BOOST_TEST(contains(run_and_get_output(*this, {"submit", "echo", "--file", "-", "--wait"}, "1\n[2, 3]\n"),
                      "[2, 3]"));
}

BOOST_AUTO_TEST_CASE(wait_exit_code_reflects_outcome) {
  for (const auto& [result, code] :
       {std::pair{"success", 0}, {"fail", 3}, {"interrupted", 4}, {"progress", 124}}) {
    const std::string id = submit_job();
    run_and_get_output(*this, {"resubmit", id});
    report(claim(case_name), result, {{"retry", false}});
    BOOST_TEST(run_cli({"wait", id, "--timeout", "10ms"}).exit_code == code);
  }
}

BOOST_AUTO_TEST_CASE(wait_shows_progress_on_terminal) {
  const std::string id = submit_job();
  const Json attempt = claim(case_name);
  report(attempt, "progress", {{"progress", {{"done", 3}, {"total", 10}}}});
  ProcessOptions process_options = make_cli_options({});
  process_options.command = {"script", "-qfec", "'" + get_waybill_path() + "' wait " + id, "/dev/null"};
  process_options.environment["TERM"] = "xterm";
  process_options.environment["NO_COLOR"] = "";
  Process waiting(process_options);
  BOOST_TEST(wait_until([&] { return waiting.read_stdout().contains(" 30% RUNNING 3/10"); }));
  report(attempt, "success");
  BOOST_TEST(contains(waiting.wait().out, "\x1b[32mDONE"));
}

BOOST_AUTO_TEST_CASE(worker_supports_watch_log_follow_interrupt_and_drain) {
  Process watching(
      make_cli_options({"watch", "--service", case_name, "--status", "STOPPED", "--limit", "1"}));
  BOOST_REQUIRE(wait_until([&] { return !watching.read_stderr().empty(); }));
  Process worker(make_cli_options({"work", case_name, "--name", "w1", "--", "sh", "-c",
                                   "echo begun >&2; until test -e $0; do sleep 0.02; done; echo 5",
                                   server.directory.path() / "finish"}));
  const std::string id = submit_job();
  Process following(make_cli_options({"logs", id, "--follow"}));
  BOOST_REQUIRE(wait_until([&] { return !following.read_stdout().empty(); }));
  BOOST_TEST(contains(run_and_get_output(*this, {"interrupt", id}), "INTERRUPTING"));
  BOOST_TEST(following.wait().out.starts_with("begun\n"));
  BOOST_TEST(contains(watching.wait().out, id + "  Interrupted"));

  run_and_get_output(*this, {"restart", id});
  BOOST_REQUIRE(wait_until([&] { return get_log(id).rfind("begun") > 0; }));
  const std::string unclaimed = submit_job();
  worker.signal(SIGTERM);
  BOOST_REQUIRE(wait_until([&] { return !worker.read_stderr().empty(); }));
  server.directory.write("finish", "");
  BOOST_TEST(worker.wait().exit_code == 0);
  BOOST_TEST(get_state(id) + " " + get_string(get_task(id), "/worker") == "DONE COMPLETED w1");
  BOOST_TEST(get_history(unclaimed) == "Created");
}

BOOST_AUTO_TEST_CASE(interrupt_and_restart_select_by_filter_and_cleanup_by_age) {
  put("/v1/domains/sales").ok();
  const auto run_in_sales = [&](const std::string& line, const std::string& input = {}) {
    return run_and_get_output(*this, absl::StrSplit(line + " --domain sales", ' '), input);
  };
  const std::string parent = run_in_sales("submit a --attribute run=1");
  const std::string child = run_in_sales("submit b --parent " + parent);
  run_in_sales("submit c --file -", "1\n2\n");
  BOOST_TEST(contains(run_in_sales("show --tree " + child), "\n  " + child));
  BOOST_TEST(run_in_sales("interrupt --service c --dry-run") == "2 matched, 2 would be interrupted");
  BOOST_TEST(run_in_sales("interrupt --attribute run=1 --status new") == "1 matched, 1 interrupted");
  wait_for_status(child, "STOPPED");
  BOOST_TEST(run_in_sales("restart --service b --run-state INTERRUPTED") == "1 matched, 1 restarted");
  run_in_sales("interrupt " + child);
  BOOST_TEST(contains(run_in_sales("cleanup --older-than 1d"), "0 removed"));
  BOOST_TEST(contains(run_in_sales("cleanup --older-than 0"), "2 removed"));
  BOOST_TEST(run_in_sales("tasks --count") == "NEW  2");
}

BOOST_AUTO_TEST_CASE(request_with_lost_reply_is_retried_only_with_idempotency_key) {
  for (const auto& [arguments, expected_count] : {std::pair{Strings{"submit", "a", "--key", "k"}, 2U},
                                                  {{"submit", "a"}, 1U},
                                                  {{"resubmit", "x", "y"}, 2U}}) {
    const std::size_t dropped_index = arguments.front() == "resubmit";
    Receiver proxy([&](const ReceivedRequest& request) {
      return MockResponse{
          .body = R"({"id":"x"})",
          .fault = request.index == dropped_index ? MockResponse::Fault::reset : MockResponse::Fault::none};
    });
    const ProcessResult result = Api(proxy.url(), token).run_cli(arguments);
    BOOST_TEST(proxy.request_count() == expected_count);
    if (arguments.back() != "k") BOOST_TEST(contains(result.err, "may have been executed"));
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
