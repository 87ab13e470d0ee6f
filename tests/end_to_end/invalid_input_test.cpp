#include <absl/strings/str_replace.h>

#include "events/support/limits.hpp"
#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(invalid_input)

std::string make_job(const std::string& fields) { return R"({"service":"a",)" + fields + "}"; }
std::string make_json_string(std::size_t bytes) { return '"' + std::string(bytes, 'x') + '"'; }
std::string make_nested_array(std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); }

std::string make_batch(std::size_t count, const std::string& last = R"({"service":"a"})") {
  std::string text = R"({"tasks":[)";
  while (--count) text += R"({"service":"a"},)";
  return text + last + "]}";
}

/// Joins `count` copies of `item` with commas, replacing `#` with a unique number in each.
std::string repeat_item(std::size_t count, const std::string& item) {
  std::string text;
  while (count--) text += absl::StrReplaceAll(item, {{"#", std::to_string(count)}}) + (count ? "," : "");
  return text;
}

std::string make_claim(const std::string& fields) { return R"({"worker":"w",)" + fields + "}"; }

struct BadRequest {
  std::string body;
  /// An expected substring of the problem's `detail`.
  std::string cause;
  int status = 400;
  std::string path = "/v1/tasks";
  std::string method = "POST";
};

BOOST_FIXTURE_TEST_CASE(invalid_request_is_rejected_with_cause_and_stores_nothing, Server) {
  const std::string batch = "/v1/tasks/batch";
  const std::vector<BadRequest> requests = {
      {R"({"service":"a")", "not valid JSON"},
      {R"({"service":"a"} x)", "not valid JSON"},
      {R"({"service":"a"}],[1)", "not valid JSON"},
      {make_job(R"("input":{"a":[tru]})"), "not valid JSON"},
      {make_job(R"("input":01)"), "number is malformed"},
      {make_job("\"input\":\"\xff\""), "not UTF-8"},
      {"[]", "must be an object, not an array"},
      {"", "needs a service"},
      {make_job(R"("service":"b")"), "service is given twice"},
      {make_job(R"("prioirty":1)"), R"(prioirty is not a known field; did you mean "priority"?)"},
      {make_job(R"("priority":"1")"), "priority must be an integer, not a string"},
      {make_job(R"("retry":{"limit":-1})"), "retry.limit must be from 0"},
      {make_job(R"("retry":{"jitter":2})"), "retry.jitter must be from 0 to 1"},
      {make_job(R"("retry":{"max_wait_ms":0})"), "retry.max_wait_ms must be 1 or more"},
      {make_job(R"("retry":"webhok")"), R"(did you mean "webhook"?)"},
      {make_job(R"("run_at":"tomorrow")"), "run_at must be an RFC 3339 time"},
      {make_job(R"("after":["nothing"])"), "after[0] names no task"},
      {R"({"service":)" + make_json_string(limits::name_bytes_max + 1) + "}",
       "service must be at most 200 bytes"},
      {make_job(R"("idempotency_key":)" + make_json_string(limits::key_bytes_max + 1)),
       "must be at most 1024 bytes"},
      {make_job(R"("input":)" + make_nested_array(limits::json_depth_max)), "nested more than 128 levels"},
      {make_job(R"("input":)" + make_nested_array(100'000)), "nested more than 128 levels"},
      {make_job(R"("input":)" + make_json_string(limits::value_bytes_max - 1)),
       "input is 16777217 bytes long", 413},
      {std::string(limits::body_bytes_max + 1, ' '), "the body is over 33554432 bytes", 413},
      {make_job(R"("attributes":{)" + repeat_item(65, R"("#":"")") + "}"), "attributes has 65 fields", 413},
      {make_job(R"("after":[)" + repeat_item(1001, R"("#")") + "]"), "after has 1001 items", 413},
      {make_job(R"("steps":[)" + repeat_item(101, R"({"service":"a"})") + "]"), "steps has 101 items", 413},
      {make_claim(R"("services":[)" + repeat_item(101, R"("#")") + "]"), "services has 101 items", 413,
       "/v1/claims"},
      {make_claim(R"("services":["a"],"wait_ms":300001)"), "wait_ms must be from 0 to 300000", 400,
       "/v1/claims"},
      {make_claim(R"("services":["a"],"lease_ms":0)"), "lease_ms must be from 1 to 86400000", 400,
       "/v1/claims"},
      {R"({"filter":{"parent":"0000000000001"}})", "filter.parent names no task", 400, "/v1/tasks/interrupt"},
      {"{}", "must be 1 to 100 of the characters", 400, "/v1/domains/" + std::string(101, 'a'), "PUT"},
      {make_batch(limits::batch_max + 1), "tasks has 10001 items", 413, batch},
      {make_batch(3, make_job(R"("retry":{"limit":-1})")), "tasks[2].retry.limit", 400, batch},
      {make_batch(3, R"({"partner":"x","document":{"content":""}})"), "tasks[2].partner x does not", 400,
       batch},
      {make_job(R"("input":1)"), R"("domian" is not a query parameter)", 400, "/v1/tasks?domian=a"},
      {make_job(R"("input":1)"), R"(no domain "b")", 404, "/v1/tasks?domain=b"},
      {R"({"worker":"w","services":["a"],"max":1001})", "max must be from 1 to 1000", 400, "/v1/claims"},
      {R"({"reports":[{"task":"a","token":"b","status":"ok"}]})", "reports[0].status", 400, "/v1/reports"},
      {"", "must be UTF-8", 400, "/v1/tasks/%ff", "GET"},
      {"", "no task", 404, "/v1/tasks/0000000000001", "GET"},
      {"", "no path", 404, "/v1/task", "GET"},
      {"", "takes POST, not DELETE", 405, "/v1/claims", "DELETE"},
  };
  for (const BadRequest& request : requests) {
    BOOST_TEST_INFO_SCOPE(request.path << ' ' << request.body.substr(0, 80));
    const HttpReply reply = send({request.method, request.path, request.body});
    BOOST_TEST(reply.status == request.status);
    BOOST_TEST(reply.header("content-type") == "application/problem+json");
    BOOST_TEST(contains(get_string(reply.json(), "/detail"), request.cause));
  }
  BOOST_TEST(list_tasks().empty());

  submit("\xEF\xBB\xBF{\r\n\"service\":" + make_json_string(limits::name_bytes_max) +
         ",\"input\":" + make_nested_array(limits::json_depth_max - 1) +
         ",\"idempotency_key\":" + make_json_string(limits::key_bytes_max) + "}\r\n");
  submit(make_job(R"("attributes":{)" + repeat_item(64, R"("#":"")") + R"(},"steps":[)" +
                  repeat_item(100, R"({"service":"a"})") + "]"));
  submit(make_job(R"("input":)" + make_json_string(limits::value_bytes_max - 2)));
  post("/v1/claims", make_claim(R"("max":1000,"services":[)" + repeat_item(100, R"("#")") + "]")).ok();
  put("/v1/domains/" + std::string(100, 'a')).ok();
  BOOST_TEST(post(batch, make_batch(limits::batch_max)).ok().at("ids").as_array().size() ==
             limits::batch_max);
}

/// Launches the server, which must fail to start, and returns its stderr.
std::string get_startup_error(Server& server) {
  const ProcessResult result = server.launch().wait();
  return result.exit_code == 1 || result.exit_code == 2 ? result.err : "unexpected exit code";
}

BOOST_AUTO_TEST_CASE(invalid_configuration_is_reported_with_line_number) {
  Server server({.start = false, .config_prefix = ""});
  for (const auto& [config, cause] : std::map<std::string, std::string>{
           {"\n[services.a]\ncomand = [\"true\"]",
            R"(line 3: services.a.comand is not a known field; did you mean "command"?)"},
           {"[services.a]\ncommand = \"ls -l\"", "line 2: services.a.command must be a list"},
           {"[services.a]\nretry = {limit = -1}", "line 2: services.a.retry.limit must be from 0"},
           {"[limits]\nconnections = \"9\"", "line 2: limits.connections must be an integer"},
           {"\n\nlisten = 127.0.0.1:7420", "waybill.toml, line 3"},
           {"[tls]\ncertificate = \"no.pem\"\nkey = \"no.pem\"", "no.pem is not a PEM certificate"}}) {
    server.options.config = config;
    BOOST_TEST(contains(get_startup_error(server), cause));
  }
  BOOST_TEST(!exists(server.data_directory()));
}

BOOST_FIXTURE_TEST_CASE(second_server_cannot_use_same_directory_or_port, Server) {
  Server second({.topic_prefix = options.topic_prefix, .start = false});
  create_directory_symlink(data_directory(), second.data_directory());
  BOOST_TEST(contains(get_startup_error(second), "in use"));
  const ProcessResult third = run_cli({"serve", "--listen", address(), "--data", directory.path() / "other"});
  BOOST_TEST((third.exit_code == 1 && contains(third.err, "cannot listen on " + address())), third.err);
  BOOST_TEST(get_status(submit(R"({"service":"a"})")) == "NEW");
}

BOOST_AUTO_TEST_CASE(unreachable_broker_is_reported_with_address,
                     *boost::unit_test::precondition([](auto) { return is_kafka_journal(); })) {
  const ReservedPort unused_port;
  const std::string broker = "127.0.0.1:" + std::to_string(unused_port.number());
  Server server({.arguments = {"--kafka", broker}, .kafka = false, .start = false});
  BOOST_TEST(contains(get_startup_error(server), broker));
  server.options.environment["WAYBILL_SECRET"] = "";
  BOOST_TEST(contains(get_startup_error(server), "set WAYBILL_TOKEN and WAYBILL_SECRET"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
