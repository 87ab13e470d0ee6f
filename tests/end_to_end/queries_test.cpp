#include <csignal>
#include <sstream>

#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(queries)

struct PopulatedServer : Server {
  PopulatedServer() {
    put("/v1/domains/sales").ok();
    put("/v1/partners/acme", R"({"url":"http://127.0.0.1:1/in"})").ok();
    post("/v1/partners/acme/hold", R"({"reason":"stocktaking"})").ok();
    done = submit(R"({"service":"report","attributes":{"month":"01"},"input":{"id":9007199254740993}})");
    const Json attempt = claim("report");
    report(attempt, "progress", {{"log", "one\n"}});
    report(attempt, "success", {{"log", "two\n"}, {"transport_time_ms", 40}});
    parent = submit(R"({"service":"import","long_running":true})");
    child = submit(Json{{"service", "row"}, {"parent", parent}, {"input", std::string(9'000, 'x')}});
    held = submit(R"({"partner":"acme","document":{"id":"PO-1","content":"ISA"}})");
    other_domain_task = get_string(post("/v1/tasks?domain=sales", R"({"service":"report"})").ok(), "/id");
  }

  Strings list_ids(const std::string& filter) const {
    Strings found;
    for (const Json& task : list_tasks(filter)) found.push_back(get_string(task, "/id"));
    return found;
  }

  std::string done, parent, child, held, other_domain_task;
};

BOOST_FIXTURE_TEST_CASE(queries_reflect_task_history, PopulatedServer) {
  const std::map<std::string, Strings> lists = {{"domain=default", {held, child, parent, done}},
                                                {"service=report", {other_domain_task, done}},
                                                {"status=DONE,HELD", {held, done}},
                                                {"status=DONE&status=HELD&partner=acme", {held}},
                                                {"run_state=COMPLETED&node=node-a", {done}},
                                                {"attribute.month=01", {done}},
                                                {"attribute.month=1", {}},
                                                {"document=PO-1", {held}},
                                                {"parent=" + parent, {child}},
                                                {"long_running=true", {parent}},
                                                {"was_aborted=true", {}},
                                                {"created_before=2026-01-01T00:00:00Z", {}}};
  for (const auto& [filter, expected] : lists) {
    std::size_t counted = 0;
    const Json counts = get_value(get("/v1/stats?" + filter).ok(), "/status");
    for (const auto& status : counts.as_object()) counted += status.value().as_int64();
    BOOST_TEST((list_ids(filter) == expected && counted == expected.size()), filter);
  }
  const std::string next = get_string(get("/v1/tasks?domain=default&limit=3").ok(), "/next");
  BOOST_TEST(get_string(get("/v1/tasks?domain=default&cursor=" + next).ok(), "/tasks/0/id") == done);
  BOOST_TEST(contains(get("/v1/tasks/" + done).text, R"("input":{"id":9007199254740993})"));
  BOOST_TEST(contains(get("/v1/tasks?service=row").text, R"("input":null,"output":null,"input_size":9002)"));
  BOOST_TEST(get_string(get_task(child), "/input").size() == 9'000);
  BOOST_TEST(get_history(done) == "Created Attempted Succeeded");

  const HttpReply log = get("/v1/tasks/" + done + "/log?from=4");
  BOOST_TEST(log.text + log.header("waybill-log-offset") == "two\n8");
  const Json attempt_logs = get("/v1/tasks/" + done + "/log/attempts").ok();
  BOOST_TEST(get_integer(attempt_logs, "/attempts/0/number") == 1);
  BOOST_TEST(get_string(attempt_logs, "/attempts/0/text") == "one\ntwo\n");
  const Json tree = get("/v1/tasks/" + child + "/tree").ok();
  BOOST_TEST(get_string(tree, "/tasks/0/id") + get_string(tree, "/tasks/1/id") == parent + child);
  BOOST_TEST(contains(get("/v1/audit?subject=partner&limit=1").text,
                      R"("by":"admin","domain":"default","subject":"partner","name":"acme","verb":"hold")"));
  BOOST_TEST(contains(get("/v1/stats?group_by=partner").text,
                      R"("groups":[{"domain":"default","key":"acme","status":{"HELD":1}}])"));

  BOOST_TEST(contains(get("/v1/stats?group_by=node").text, R"("key":"node-a","status":{"DONE":1}}])"));
  BOOST_TEST(contains(get("/v1/stats?group_by=status&bucket_ms=1000&domain=sales").text,
                      R"("key":"NEW","status":{"NEW":1}}],"bucket_ms":10000,"series":[{"key":null)"));
  BOOST_TEST(
      get_integer(get("/v1/stats?group_by=domain&bucket_ms=10000").ok(), "/series/1/points/59/backlog") == 1);

  // The tasks may straddle two buckets.
  for (const std::string bucket_ms : {"10000", "360000", "1440000", "86400000"}) {
    const Json chart = get("/v1/stats?group_by=service&bucket_ms=" + bucket_ms).ok();
    const Json points = get_value(chart, "/series/0/points");
    const auto sum = [&](const char* field) {
      std::int64_t total = 0;
      for (const Json& point : points.as_array()) total += get_integer(point, field);
      return std::to_string(total) + " ";
    };
    BOOST_TEST(get_string(chart, "/series/0/key") + " " + sum("/created") + sum("/done") + sum("/run_ms") ==
               "report 2 1 40 ");
    BOOST_TEST((get_integer(points, "/0/backlog") == 0 && get_integer(points, "/59/backlog") == 1));
  }

  const std::map<std::string, std::string> invalid_queries = {
      {"tasks?status=DUNE", "DONE"},
      {"tasks?status=", "status"},
      {"tasks?long_running=yes", "true or false"},
      {"tasks?created_after=today", "RFC 3339"},
      {"tasks?cursor=x", "cursor"},
      {"tasks?limit=1001", "limit"},
      {"stats?bucket_ms=0", "bucket_ms"},
      {"stats?bucket_ms=10000&status=NEW", "not status"},
      {"stats?bucket_ms=10000&from=2020-01-01T00:00:00Z", "1000"},
      {"stats?group_by=colour", "group_by"},
      {"stats?group_by=node&bucket_ms=10000", "group_by"},
      {"audit?subject=task", "partner"}};
  for (const auto& [path, cause] : invalid_queries) {
    const HttpReply reply = get("/v1/" + path);
    BOOST_TEST((reply.status == 400 && contains(reply.text, cause)), path << " " << reply.text);
  }
}

BOOST_FIXTURE_TEST_CASE(deleted_or_corrupt_views_are_rebuilt_identically, PopulatedServer) {
  const std::string chart =
      "/v1/stats?bucket_ms=60000&to=" + get_string(get_task(other_domain_task), "/created_at");
  const auto read_all_views = [&] {
    std::string all;
    for (const std::string& path :
         Strings{"/v1/tasks", "/v1/audit", "/v1/partners", chart, "/v1/tasks/" + done + "/log"}) {
      // A read that detects the corruption gets a 503 and starts the rebuild.
      HttpReply reply;
      BOOST_REQUIRE(wait_until([&] { return (reply = get(path)).status != 503; }));
      all += reply.text;
    }
    return all;
  };
  post("/v1/cleanup", R"({"older_than_ms":3600000})").ok();
  const std::string before = read_all_views();
  const std::function<void(std::string&)> corruptions[] = {
      [](std::string& bytes) { bytes.clear(); }, [](std::string& bytes) { bytes.resize(bytes.size() / 2); },
      [](std::string& bytes) { std::fill(bytes.begin() + 24'576, bytes.end(), 'x'); }};
  for (const auto& corrupt : corruptions) {
    stop();
    std::string bytes = read_file(get_default_views_path());
    corrupt(bytes);
    remove_views();
    if (!bytes.empty()) directory.write("waybill-data" / get_default_views_path().filename(), bytes);
    start();
    BOOST_TEST(read_all_views() == before);
  }
}

struct StreamFixture : Server {
  /// Reads the next `count` events, formatted as `Created:TASK`, and then disconnects.
  Strings read_stream(const std::string& filter, std::size_t count, const std::string& as_token = {}) {
    Strings received;
    const Api user = with_token(as_token.empty() ? token : as_token);
    const Headers resume{{"Last-Event-ID", last_id}};
    std::size_t begin = 0;
    user.send({.url = "/v1/events?" + filter, .headers = resume, .should_stop = [&](const std::string& text) {
                 for (std::size_t end = 0; (end = text.find("\n\n", begin)) != text.npos;) {
                   const std::string block = text.substr(begin, end + 1 - begin);
                   begin = end + 2;
                   const std::size_t id = block.find("id: ") + 4;
                   last_id = block.substr(id, block.find('\n', id) - id);
                   if (const std::size_t data = block.find("data: "); data != block.npos) {
                     const Json event = parse_json(block.substr(data + 6));
                     received.push_back(get_string(event, "/type") + ":" + get_string(event, "/task"));
                   }
                   if (received.size() == count) return true;
                 }
                 return false;
               }});
    return received;
  }

  std::string last_id;
};

BOOST_FIXTURE_TEST_CASE(event_stream_resumes_without_gaps_or_duplicates, StreamFixture) {
  put("/v1/domains/sales").ok();
  submit(R"({"service":"earlier"})");
  read_stream("", 0);
  const std::string initial_id = last_id;

  // Many events share a commit, so most reconnections resume within a commit.
  Strings expected, received;
  const Json batch{{"tasks", boost::json::array(50, boost::json::object{{"service", "a"}})}};
  for (const std::string domain : {"default", "sales"}) {
    const Json ids = get_value(post("/v1/tasks/batch?domain=" + domain, batch).ok(), "/ids");
    for (const Json& id : ids.as_array()) expected.push_back("Created:" + get_string(id, ""));
  }
  for (int round = 0; round < 5; ++round) {
    if (round == 2) restart();
    for (const std::string& event : read_stream("", 20)) received.push_back(event);
  }
  std::ranges::sort(received);
  std::ranges::sort(expected);
  BOOST_TEST(received == expected);

  const std::string tagged = submit(R"({"service":"b","attributes":{"month":"01"}})");
  report(claim("a"), "success");
  BOOST_TEST(read_stream("attribute.month=01", 1) == Strings{"Created:" + tagged});
  report(claim("b"), "success");
  BOOST_TEST(read_stream("attribute.month=01&node=node-a&status=DONE", 1) == Strings{"Succeeded:" + tagged});

  const std::string viewer =
      get_string(put("/v1/users/eve", R"({"roles":{"sales":"viewer"}})").ok(), "/token");
  last_id = initial_id;
  BOOST_TEST(read_stream("", 50, viewer) == Strings(expected.begin() + 50, expected.end()));
  for (const std::string id : {"7", "ffffffffff00."}) {
    BOOST_TEST(send({.url = "/v1/events", .headers = {{"Last-Event-ID", id}}}).status == 400);
  }

  Process watch(with_token(viewer).make_cli_options({"watch", "--json"}));
  BOOST_REQUIRE(wait_until([&] { return !watch.read_stderr().empty(); }));
  submit(R"({"service":"hidden"})");
  post("/v1/tasks?domain=sales", R"({"service":"shown"})").ok();
  BOOST_REQUIRE(wait_until([&] { return !watch.read_stdout().empty(); }));
  post("/v1/users/eve/revoke").ok();
  post("/v1/tasks?domain=sales", R"({"service":"late"})").ok();
  BOOST_TEST(get_string(parse_json(watch.wait().out), "/service") == "shown");
}

/// A `waybill watch` process. The constructor blocks until it is connected.
struct WatchProcess : Process {
  WatchProcess(const Api& api, std::size_t limit)
      : Process(api.make_cli_options({"watch", "--json", "--limit", std::to_string(limit)})) {
    BOOST_REQUIRE(wait_until([&] { return !read_stderr().empty(); }));
  }

  /// Waits for the process to exit, and returns the task id of each event.
  Strings wait_for_task_ids() {
    Strings ids;
    std::istringstream lines(wait().out);
    for (std::string line; std::getline(lines, line);) ids.push_back(get_string(parse_json(line), "/task"));
    return ids;
  }
};

BOOST_FIXTURE_TEST_CASE(watch_receives_events_from_while_it_was_disconnected, Server) {
  WatchProcess watcher(*this, 3);
  Strings ids{submit(R"({"service":"a"})")};
  BOOST_REQUIRE(wait_until([&] { return !watcher.read_stdout().empty(); }));
  watcher.signal(SIGSTOP);
  restart();
  ids.push_back(submit(R"({"service":"a"})"));
  watcher.signal(SIGCONT);
  BOOST_REQUIRE(wait_until([&] { return bool(contains(watcher.read_stderr(), "Watching again")); }));
  ids.push_back(submit(R"({"service":"a"})"));
  BOOST_TEST(watcher.wait_for_task_ids() == ids);
}

BOOST_FIXTURE_TEST_CASE(stalled_reader_blocks_no_client_and_misses_no_event, Server) {
  // 12 MB of events, which exceeds the socket buffers.
  constexpr std::size_t batches = 15, batch_size = 100;
  boost::json::object attributes;
  for (const char name : std::string("abcdefgh")) attributes[std::string(1, name)] = std::string(1'000, name);
  const JsonBody batch =
      Json{{"tasks", boost::json::array(batch_size, Json{{"service", "a"}, {"attributes", attributes}})}};

  WatchProcess stalled(*this, batches * batch_size), active(*this, batches * batch_size);
  stalled.signal(SIGSTOP);
  Strings ids;
  while (ids.size() < batches * batch_size) {
    const Json created_ids = get_value(post("/v1/tasks/batch", batch).ok(), "/ids");
    for (const Json& id : created_ids.as_array()) ids.push_back(get_string(id, ""));
  }
  BOOST_TEST((active.wait_for_task_ids() == ids));
  BOOST_TEST(get_status(ids.back()) == "NEW");
  stalled.signal(SIGCONT);
  BOOST_TEST((stalled.wait_for_task_ids() == ids));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
