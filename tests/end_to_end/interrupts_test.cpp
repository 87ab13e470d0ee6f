// Tests interrupt and resubmit, for each task kind and in races with completion.
#include <algorithm>
#include <future>
#include <random>
#include <sstream>

#include <boost/json/array.hpp>

#include "tests/support/suite_server.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(interrupts, SuiteServer, *SuiteServer::with_config(R"(
threshold = 50
[services.sorter]
kind = "action"
interruption = "none"
threshold = 10
)"))

struct KindRow {
  std::string kind;
  /// Indexed by [is resubmit][is running]. Has one character each for the interruptions none, interruptible
  /// and resubmittable: `y` if the action is allowed.
  std::string_view allowed[2][2];
  /// Whether it is long-running with 49, 50 and 51 items.
  std::string_view long_running;
};

const KindRow kind_rows[] = {
    {"process", {{"yyy", "-yy"}, {"yyy", "--y"}}, "---"},
    {"action", {{"-yy", "-yy"}, {"---", "---"}}, "-yy"},
    {"agent", {{"yyy", "yyy"}, {"---", "---"}}, "---"},
    {"agent_action", {{"-yy", "-yy"}, {"---", "---"}}, "---"},
    {"transmission", {{"yyy", "yyy"}, {"yyy", "yyy"}}, "--y"},
};

/// Returns `y` if the action stopped the task, and `-` if it was rejected and changed nothing.
char try_action(const SuiteServer& api, boost::json::object fields, const std::string& action, bool running) {
  static int serial = 0;
  const std::string service = "cell-" + std::to_string(++serial);
  fields["service"] = service;
  const std::string id = api.submit_job(fields);
  const Json attempt = running ? api.claim(service) : Json();
  const bool is_offered = std::ranges::contains(api.get_task(id).at("actions").as_array(), Json(action));
  const HttpReply reply = api.post_action(id, action);
  BOOST_TEST(reply.status == (is_offered ? 200 : 409));
  if (running) {
    BOOST_TEST(api.get_state(id) == (is_offered ? "RUNNING INTERRUPTING" : "RUNNING RUNNING"));
    BOOST_TEST(api.report(attempt, "progress").at("interrupt").as_bool() == is_offered);
    if (is_offered) api.report(attempt, "interrupted");
  }
  const std::string stopped = action == "interrupt" ? "STOPPED INTERRUPTED" : "STOPPED RESUBMITTED";
  BOOST_TEST(api.get_state(id) == (is_offered ? stopped : running ? "RUNNING RUNNING" : "NEW QUEUED"));
  return is_offered ? 'y' : '-';
}

BOOST_AUTO_TEST_CASE(actions_and_long_running_flag_match_kind_table) {
  for (const KindRow& row : kind_rows) {
    BOOST_TEST_INFO_SCOPE(row.kind);
    for (const bool resubmit : {false, true}) {
      for (const bool running : {false, true}) {
        std::string found;
        for (const char* interruption : {"none", "interruptible", "resubmittable"}) {
          found += try_action(*this, {{"kind", row.kind}, {"interruption", interruption}},
                              resubmit ? "resubmit" : "interrupt", running);
        }
        BOOST_TEST(found == row.allowed[resubmit][running]);
      }
    }
    std::string found;
    for (const int items : {49, 50, 51})
      found += get_task(submit_job({{"kind", row.kind}, {"items", items}})).at("long_running").as_bool()
                   ? 'y'
                   : '-';
    BOOST_TEST(found == row.long_running);
    submit_job({{"kind", row.kind}, {"long_running", true}});
  }
  BOOST_TEST(list_tasks("long_running=true&service=" + case_name).size() == 5U + 3U);
}

BOOST_AUTO_TEST_CASE(transmission_is_not_interruptible_after_first_progress) {
  const std::string id = submit_job({{"kind", "transmission"}});
  report(claim(case_name), "progress", {{"progress", {{"done", 0}, {"total", 9}}}});
  BOOST_TEST(get_task(id).at("actions").as_array().empty());
  for (const char* action : {"interrupt", "resubmit"})
    BOOST_TEST(contains(post_action(id, action).text, "once it has reported progress"));
}

BOOST_AUTO_TEST_CASE(service_sets_kind_interruption_and_threshold) {
  const std::string id = submit_job({{"service", "sorter"}, {"items", 10}});
  BOOST_TEST(get_task(id).at("long_running").as_bool());
  BOOST_TEST(contains(post_action(id, "interrupt").text, "not_interruptible"));
  BOOST_TEST(!get_task(submit_job({{"service", "sorter"}, {"items", 9}})).at("long_running").as_bool());
}

BOOST_AUTO_TEST_CASE(task_that_completes_after_interrupt_request_has_no_retry_or_successor) {
  for (const auto& [result, end] : {std::pair{"success", "DONE COMPLETED"}, {"fail", "FAILED COMPLETED"}}) {
    for (const char* action : {"interrupt", "resubmit"}) {
      const std::string id = submit_job({{"interruption", "resubmittable"}});
      const Json attempt = claim(case_name);
      post_action(id, action).ok();
      BOOST_TEST(contains(post_action(id, action).text, "already_interrupting"));
      report(attempt, result);
      BOOST_TEST(get_state(id) == end);
    }
  }
  BOOST_TEST(list_tasks("service=" + case_name).size() == 4U);
  BOOST_TEST(claim_available(case_name).empty());
}

BOOST_AUTO_TEST_CASE(successor_inherits_relations_and_prefers_another_worker) {
  const std::string parent = submit_job({{"service", "resubmitted-parent"}});
  const std::string first = submit_job({{"mediation_key", case_name},
                                        {"parent", parent},
                                        {"interruption", "resubmittable"},
                                        {"input", {{"n", 1}}}});
  const std::string next_with_key = submit_job({{"mediation_key", case_name}});
  const std::string dependent = submit_job({{"service", "dependent"}, {"after", boost::json::array{first}}});
  const Json attempt = claim(case_name);
  post_action(first, "resubmit").ok();
  report(attempt, "interrupted");

  const std::string successor = get_string(get_task(first), "/resubmitted_as");
  BOOST_TEST(get_string(get_task(successor), "/parent") == parent);
  BOOST_TEST(get_state(dependent) == "NEW MEDIATING");
  BOOST_TEST(get_state(next_with_key) == "NEW MEDIATING");
  BOOST_TEST(contains(post_action(first, "restart").text, "was_resubmitted"));
  // No other worker has claimed yet, so the same worker gets the successor.
  const Json second = claim(case_name);
  BOOST_TEST(get_string(second, "/task") == successor);
  BOOST_TEST(get_integer(second, "/input/n") == 1);

  post_action(successor, "resubmit").ok();
  const boost::json::object other{{"worker", "other"}, {"services", boost::json::array{case_name}}};
  BOOST_TEST(get_value(post("/v1/claims", other).ok(), "/attempts/0").is_null());
  report(second, "interrupted");
  BOOST_TEST(claim_available(case_name).empty());
  report(claim(case_name, other), "success");
  BOOST_TEST(get_string(claim("dependent"), "/task") == dependent);
  BOOST_TEST(get_string(claim(case_name), "/task") == next_with_key);
}

/// Workers that poll once for an interrupt, and then either stop or complete the attempt.
struct RacingWorkers {
  void work(const Api& api, const boost::json::array& attempts, std::mt19937& random) {
    const auto send = [&](boost::json::array& reports) {
      return api.post("/v1/reports", Json{{"reports", reports}}).ok().at("results").as_array();
    };
    boost::json::array reports;
    for (const Json& attempt : attempts)
      reports.push_back(
          {{"task", attempt.at("task")}, {"token", attempt.at("token")}, {"status", "progress"}});
    const boost::json::array progress_results = send(reports);
    for (std::size_t i = 0; i < reports.size(); ++i) {
      const bool stops = progress_results[i].at("interrupt").as_bool() && random() % 2;
      const char* result = stops ? "interrupted" : random() % 4 ? "success" : "fail";
      reports[i].as_object()["status"] = result;
      if (!stops) reports[i].as_object()["retry"] = progress_results[i].at("interrupt");
      outcomes[get_string(reports[i], "/task")] = stops            ? "Interrupted"
                                                  : *result == 's' ? "Succeeded"
                                                                   : "Failed";
    }
    for (const Json& result : send(reports)) rejection_count += !result.at("ok").as_bool();
  }

  std::map<std::string, std::string> outcomes;
  int rejection_count = 0;
};

BOOST_AUTO_TEST_CASE(race_of_interrupt_and_completion_records_reported_outcome) {
  constexpr int batches = 40;
  constexpr int batch_size = 250;
  std::mt19937 random(5);
  RacingWorkers workers;
  std::int64_t interrupted = 0;
  for (int batch = 0; batch < batches; ++batch) {
    const boost::json::array jobs(batch_size, Json{{"service", case_name}});
    post("/v1/tasks/batch", Json{{"tasks", jobs}}).ok();
    const std::vector<Json> attempts = claim_available(case_name);
    BOOST_REQUIRE(std::ssize(attempts) == batch_size);
    auto interrupt = std::async(std::launch::async, [&] {
      return post("/v1/tasks/interrupt", Json{{"filter", {{"service", case_name}, {"status", "RUNNING"}}}})
          .ok();
    });
    // Guarantees that some interrupts win the race.
    if (batch == 0) interrupt.wait();
    for (auto next = attempts.begin(); next != attempts.end(); next += 50)
      workers.work(*this, boost::json::array(next, next + 50), random);
    interrupted += get_integer(interrupt.get(), "/changed");
  }
  BOOST_TEST(workers.rejection_count == 0);
  BOOST_TEST_MESSAGE(interrupted << " of " << workers.outcomes.size()
                                 << " interrupts arrived before completion");

  std::map<std::string, std::string> recorded;
  Strings replay = server.get_journal_arguments();
  replay.insert(replay.begin(), "replay");
  const ProcessResult replayed = run_cli(replay);
  BOOST_REQUIRE_MESSAGE(replayed.exit_code == 0, replayed.err);
  std::istringstream lines(replayed.out);
  for (std::string line; std::getline(lines, line);) {
    if (!line.contains(case_name) || line.find(R"("seq":1,)") != line.npos ||
        line.find(R"("seq":2,)") != line.npos) {
      continue;
    }
    const Json event = parse_json(line);
    const std::string type = get_string(event, "/type");
    std::string& outcomes = recorded[get_string(event, "/task")];
    type == "InterruptRequested" && outcomes.empty() ? void(--interrupted) : void(outcomes += type);
  }
  BOOST_TEST(std::ssize(recorded) == batches * batch_size);
  BOOST_TEST((recorded == workers.outcomes));
  BOOST_TEST(interrupted == 0);
  BOOST_TEST(claim_available(case_name).empty());
}

BOOST_AUTO_TEST_CASE(interrupts_survive_crash) {
  const std::string delayed = submit_job({{"service", "delayed"}, {"delay_ms", 500}});
  const std::string control = submit_job({{"service", "delayed"}, {"delay_ms", 500}});
  post_action(delayed, "interrupt").ok();

  const std::string root = submit_job();
  boost::json::array grandchildren;
  for (int i = 0; i < 20; ++i)
    grandchildren.push_back({{"service", case_name}, {"parent", submit_job({{"parent", root}})}});
  // More tasks than one commit interrupts, so that the crash happens during propagation.
  grandchildren.insert(grandchildren.end(), 1200, Json{{"service", case_name}, {"parent", root}});
  post("/v1/tasks/batch", Json{{"tasks", grandchildren}}).ok();
  const Json attempt = claim(case_name);
  const Json child_attempt = claim(case_name);
  post_action(root, "interrupt").ok();
  server.restart();

  BOOST_TEST(wait_until([&] { return report(child_attempt, "progress").at("interrupt").as_bool(); }));
  report(child_attempt, "interrupted");
  report(attempt, "interrupted");
  BOOST_TEST(wait_until(
      [&] { return get_value(get("/v1/stats?service=" + case_name).ok(), "/status/STOPPED") == 1241; }));
  BOOST_TEST(get_string(claim("delayed"), "/task") == control);
  BOOST_TEST(get_history(delayed) == "Created Interrupted");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
