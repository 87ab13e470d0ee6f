#include <fstream>
#include <set>

#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(schedules)

const std::string path = "/v1/schedules/s";

/// Returns a schedule of the service `report`. `fields` are JSON object members.
std::string make_schedule(const std::string& fields) {
  return R"({"task":{"service":"report"},)" + fields + "}";
}

std::string get_schedule_state(const Api& api) {
  const Json schedule = api.get(path).ok();
  return get_string(schedule, "/state") + " " + std::to_string(get_integer(schedule, "/exec_state"));
}

std::vector<Timestamp> get_next_times(const Json& reply) {
  std::vector<Timestamp> times;
  for (const Json& time : reply.at("next").as_array()) times.push_back(get_timestamp(time, ""));
  return times;
}

void check_preview(const Api& api, const std::string& line) {
  BOOST_TEST_INFO_SCOPE(line);
  const Json expected = parse_json(line);
  boost::json::object request = expected.as_object();
  for (const char* field : {"next", "invalid", "source"}) request.erase(field);
  if (get_value(expected, "/invalid") == true) {
    BOOST_TEST(api.post("/v1/schedules/preview", request).status == 400);
    return;
  }
  request["count"] = std::max<std::size_t>(get_next_times(expected).size(), 1);
  BOOST_TEST(get_next_times(api.post("/v1/schedules/preview", request).ok()) == get_next_times(expected),
             boost::test_tools::per_element());
}

BOOST_FIXTURE_TEST_CASE(preview_returns_next_runs, Server) {
  for (
      const char* line : {
          R"({"cron":"15 2 * * *","zone":"Europe/Madrid","after":"2027/03/27 12:00:00",
               "next":["2027-03-28T01:00:00Z","2027-03-29T00:15:00Z"]})",
          R"({"minutes":[30,0],"hours":[8],"days_of_month":[1,2,3,4,5,6,7],"days_of_week":[2],"zone":"Asia/Kathmandu",
               "after":"2027-01-04T02:15:00Z","next":["2027-01-04T02:45:00Z","2027-02-01T02:15:00Z"]})",
          R"({"type":"repeat","interval_ms":1500,"start":"2027-01-01T00:00:00","after":"2027-01-01T00:00:02Z",
               "next":["2027-01-01T00:00:03Z","2027-01-01T00:00:04.5Z"]})",
          R"({"cron":"@yearly","after":"1968-12-31T23:59:59Z","next":["1969-01-01T00:00:00Z","1970-01-01T00:00:00Z"]})",
          R"({"cron":"0 0 31 9 *","next":[]})", R"({"cron":"0 0 * * 8","invalid":true})",
          R"({"minutes":[0],"days_of_week":[0],"invalid":true})", R"({"hours":[4],"invalid":true})",
          R"({"cron":"@daily","count":1001,"invalid":true})", R"({"invalid":true})"}) {
    check_preview(*this, line);
  }

  // Optional test cases from other cron libraries, read from outside the checkout.
  std::ifstream extra_cases("../shared/cases/cron.jsonl");
  for (std::string line; std::getline(extra_cases, line);) check_preview(*this, line);
}

BOOST_FIXTURE_TEST_CASE(run_creates_ordinary_task_and_updates_schedule_state, Server) {
  const std::string settings =
      R"({"type":"complex","cron":"0 0 29 2 *","task":{"service":"report","input":{"n":9007199254740993}}})";
  BOOST_TEST(put(path, settings).status == 201);
  const Json first = get(path).ok();
  BOOST_TEST(put(path, settings).ok() == first);
  BOOST_TEST(get_schedule_state(*this) == "active 0");

  const std::string id = get_string(post(path + "/run").ok(), "/last_task");
  BOOST_TEST(get_schedule_state(*this) == "running 1");
  BOOST_TEST(post(path + "/run").status == 409);
  const Json attempt = claim("report");
  BOOST_TEST(get_integer(attempt, "/input/n") == 9007199254740993);
  report(attempt, "success");
  BOOST_TEST(get_history(id) == "Created Attempted Succeeded");
  BOOST_TEST(get_value(list_tasks("schedule=s").at(0), "/id") == Json(id));
  BOOST_TEST(get_schedule_state(*this) == "active 0");

  BOOST_TEST(get_value(post(path + "/suspend").ok(), "/next_run").is_null());
  BOOST_TEST(get_schedule_state(*this) == "suspended 2");
  BOOST_TEST(get_value(get("/v1/schedules?state=suspended").ok(), "/schedules/0/name") == "s");
  BOOST_TEST(get_value(get("/v1/schedules?state=active").ok(), "/schedules/0").is_null());
  BOOST_TEST(get_value(post(path + "/resume").ok(), "/next_run") == get_value(first, "/next_run"));
  BOOST_TEST(remove(path).status == 204);
  BOOST_TEST(get(path).status == 404);
}

BOOST_FIXTURE_TEST_CASE(invalid_schedule_is_rejected_with_field_name_and_stores_nothing, Server) {
  const std::pair<std::string, std::string> invalid_cases[] = {
      {make_schedule(R"("type":"complex","cron":"0 0 30 2 *")"), "cron"},
      {make_schedule(R"("type":"complex","minutes":[0],"days_of_month":[31],"months":[4])"), "days_of_month"},
      {make_schedule(R"("type":"complex","minutes":[60])"), "minutes[0]"},
      {make_schedule(R"("type":"complex","cron":"@daily","zone":"Europe/Atlantis")"), "zone"},
      {make_schedule(
           R"("type":"repeat","interval_ms":1000,"start":"2031/01/02 00:00:00","end":"2031/01/01 00:00:00")"),
       "end"},
      {make_schedule(R"("type":"repeat")"), "interval_ms"},
      {make_schedule(R"("type":"once","at":"noon")"), "at"},
      {make_schedule(R"("type":"repeat","interval_ms":1000,"target":"$every")"), "target"},
      {make_schedule(R"("type":"repeat","interval_ms":1000,"run_as":"nobody")"), "run_as"},
      {make_schedule(R"("type":"repeat","interval_ms":1000,"overlaps":true)"), "overlaps"},
      {R"({"type":"repeat","interval_ms":1000})", "task"},
      {R"({"type":"repeat","interval_ms":1000,"task":{"partner":"nobody","document":{"content":"x"}}})",
       "partner"}};
  for (const auto& [settings, field] : invalid_cases) {
    const HttpReply reply = put(path, settings);
    BOOST_TEST(reply.status == 400, settings);
    BOOST_TEST(contains(get_string(reply.json(), "/detail"), field));
  }
  BOOST_TEST(get(path).status == 404);
}

BOOST_FIXTURE_TEST_CASE(each_due_time_has_one_task_across_crashes, Server) {
  const Timestamp first = get_timestamp(
      put(path, make_schedule(R"("type":"repeat","interval_ms":50,"overlap":true,"lateness_ms":3600000)"))
          .ok(),
      "/next_run");
  for (int crash = 0; crash < 2; ++crash) {
    const std::size_t before = list_tasks().size();
    BOOST_REQUIRE(wait_until([&] { return list_tasks().size() >= before + 3; }));
    restart();
  }
  const Timestamp restart_time = system_clock().now();
  BOOST_REQUIRE(wait_until([&] { return get_timestamp(get(path).ok(), "/next_run") > restart_time; }));
  post(path + "/suspend").ok();

  std::multiset<Timestamp> due_times;
  for (const Json& task : list_tasks()) due_times.insert(get_timestamp(task, "/run_at"));
  Timestamp expected = first;
  for (const Timestamp due : due_times) BOOST_REQUIRE_EQUAL(due, std::exchange(expected, expected + 50));
  BOOST_TEST(expected > restart_time);
}

BOOST_AUTO_TEST_CASE(next_due_time_fires_after_aborted_or_failed_run) {
  Server server({.config = R"([services.report]
command = ["sh", "-c", "test -e began && exit 1; touch began; exec sleep 600"])"});
  server.put(path, R"({"type":"repeat","interval_ms":100,"task":{"service":"report","retry":{"limit":0}}})")
      .ok();
  BOOST_REQUIRE(wait_until([&] { return std::filesystem::exists(server.directory.path() / "began"); }));
  BOOST_REQUIRE(wait_until([&] { return get_integer(server.get(path).ok(), "/skipped") > 0; }));
  BOOST_TEST(server.list_tasks().size() == 1U);
  BOOST_TEST(contains(get_string(server.get(path + "/skips").ok(), "/skips/0/reason"), "unfinished"));

  server.restart();
  BOOST_TEST(wait_until([&] { return server.list_tasks("status=FAILED").size() >= 2; }));
  BOOST_TEST(server.list_tasks("status=ABORTED").size() == 1U);
}

BOOST_FIXTURE_TEST_CASE(late_run_follows_lateness_action, Server) {
  for (const std::string action : {"run", "skip", "suspend"}) {
    put("/v1/schedules/" + action,
        make_schedule(R"("type":"once","at":"2020/01/01 00:00:00","lateness_action":")" + action + '"'))
        .ok();
  }
  BOOST_REQUIRE(
      wait_until([&] { return get_value(get("/v1/schedules/suspend").ok(), "/state") == "suspended"; }));
  BOOST_REQUIRE(wait_until([&] {
    return get_value(get("/v1/schedules?state=expired").ok(), "/schedules").as_array().size() == 2;
  }));
  BOOST_REQUIRE(list_tasks().size() == 1U);
  BOOST_TEST(get_value(list_tasks()[0], "/schedule") == "run");
  BOOST_TEST(contains(get("/v1/schedules/skip/skips").text, "overdue"));
  BOOST_TEST(contains(get("/v1/schedules/suspend/skips").text, "overdue"));
}

BOOST_FIXTURE_TEST_CASE(target_selects_nodes, Server) {
  const std::string due = R"("type":"once","at":"2020-01-01T00:00:00Z","target":")";
  put("/v1/schedules/elsewhere", make_schedule(due + "node-z\"")).ok();
  put("/v1/schedules/named", make_schedule(due + "node-a\"")).ok();
  put("/v1/schedules/addressed", make_schedule(due + address() + '"')).ok();
  std::set<std::string> ran;
  for (int run = 0; run < 2; ++run)
    ran.insert(get_string(get_task(get_string(claim("report"), "/task")), "/schedule"));
  BOOST_TEST(ran == (std::set<std::string>{"addressed", "named"}));
  BOOST_TEST(list_tasks().size() == 2U);

  const std::string everywhere = make_schedule(R"("type":"repeat","interval_ms":100,"target":"$all")");
  BOOST_TEST(get_value(put(path, everywhere).ok(), "/children/0/name") == "s@node-a");
  const std::string id = get_string(claim("report"), "/task");
  BOOST_TEST(get_value(list_tasks("schedule=s").at(0), "/id") == Json(id));
  BOOST_TEST(get_value(get(path + "@node-a").ok(), "/state") == "running");
  BOOST_TEST(get_schedule_state(*this) == "active 0");
  BOOST_TEST(put(path + "@node-a", everywhere).status == 409);
  post(path + "@node-a/suspend").ok();
  BOOST_TEST(get_schedule_state(*this) == "suspended 2");
  remove(path + "@node-a").ok();
  restart();
  BOOST_TEST(get_value(get(path).ok(), "/children").as_array().empty());
}

BOOST_FIXTURE_TEST_CASE(run_uses_current_permissions_of_run_as_user, Server) {
  const std::string submitter = R"({"roles":{"default":"submitter"}})";
  put("/v1/users/reporter", submitter).ok();
  const Api olga =
      with_token(get_string(put("/v1/users/olga", R"({"roles":{"default":"operator"}})").ok(), "/token"));
  const std::string settings =
      make_schedule(R"("type":"repeat","interval_ms":100,"overlap":true,"run_as":"reporter")");
  BOOST_TEST(olga.put(path, settings).status == 403);
  BOOST_TEST(olga.put(path, R"({"type":"repeat","interval_ms":100,
      "task":{"service":"waybill.cleanup","input":{"older_than_ms":0}}})")
                 .status == 403);
  put(path, settings).ok();
  BOOST_TEST(get_value(list_events(get_string(claim("report"), "/task")).at(0), "/by") == "reporter");

  remove("/v1/users/reporter").ok();
  BOOST_REQUIRE(wait_until([&] { return get_integer(get(path).ok(), "/skipped") > 0; }));
  BOOST_TEST(contains(get_string(get(path).ok(), "/skip_reason"), "run_as"));
  const std::size_t task_count = list_tasks().size();
  BOOST_REQUIRE(wait_until([&] { return get_integer(get(path).ok(), "/skipped") > 2; }));
  BOOST_TEST(list_tasks().size() == task_count);
  put("/v1/users/reporter", submitter).ok();
  BOOST_TEST(wait_until([&] { return list_tasks().size() > task_count; }));
}

BOOST_FIXTURE_TEST_CASE(command_line_manages_schedules, Server) {
  const ProcessResult added =
      run_cli({"schedule", "add", "nächtlich", "report", R"({"n":1})", "--cron", "30 2 * * *", "--zone",
               "America/New_York", "--start", "2077/03/13 00:00:00"});
  BOOST_TEST(contains(added.out, "Sat 2077-03-13 02:30:00 EST\n  Sun 2077-03-14 03:00:00 EDT\n"));
  BOOST_TEST(contains(run_cli({"schedule", "list"}).out, "30 2 * * *"));
  BOOST_TEST(contains(run_cli({"schedule", "suspend", "nächtlich"}).out, "suspended"));
  BOOST_TEST(contains(run_cli({"schedule", "show", "nächtlich"}).out, "has no next run"));
  BOOST_TEST(get_value(parse_json(run_cli({"schedule", "resume", "nächtlich", "--json"}).out), "/state") ==
             "active");
  const std::string printed = run_cli({"schedule", "run", "nächtlich"}).out;
  BOOST_TEST(printed == get_string(claim("report"), "/task") + "\n");
  BOOST_TEST(run_cli({"schedule", "delete", "nächtlich"}).exit_code == 0);
  BOOST_TEST(run_cli({"schedule", "show", "nächtlich"}).exit_code == 1);

  BOOST_TEST(run_cli({"schedule", "preview", "--minutes", "5", "--days-of-week", "1", "--after",
                      "2027-01-04T00:00:00Z", "--count", "1"})
                 .out == "Sun 2027-01-10 00:05:00 UTC\n");
  const auto get_warning = [&](const std::string& target) {
    return run_cli({"schedule", "add", "there", "report", "--every", "5m", "--target", target}).err;
  };
  BOOST_TEST(contains(get_warning("node-z"), "until the node node-z is live"));
  BOOST_TEST(get_warning(address()) == "");
  BOOST_TEST(run_cli({"schedule", "add", "twice", "report", "--every", "5m", "--cron", "@daily"}).exit_code ==
             2);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
