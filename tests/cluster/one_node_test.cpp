// Tests the behaviour of a single node that is specific to Kafka.
#include <absl/strings/str_join.h>

#include "tests/cluster/programs.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(one_node)

/// Returns the id of a task that has failed once and then succeeded.
std::string run_with_one_retry(const Api& api) {
  std::string id = api.submit(R"({"service":"report","input":"private","retry":{"wait_ms":1}})");
  api.report(api.claim("report"), "fail");
  api.report(api.claim("report"), "success", {{"output", "private"}});
  return id;
}

Strings wait_for_published(const Server& server, const std::string& format, std::size_t count) {
  Strings lines;
  BOOST_REQUIRE(wait_until([&] {
    lines = read_topic(get_test_brokers(), server.options.topic_prefix + ".tasks.default", format);
    return lines.size() >= count;
  }));
  return lines;
}

BOOST_AUTO_TEST_CASE(node_recovers_tasks_after_data_directory_is_deleted) {
  Server server({.kafka = true});
  const std::string done = run_with_one_retry(server);
  const std::string waiting = server.submit(R"({"service":"later","input":{"n":1},"idempotency_key":"k"})");
  const Api user = server.with_token(
      get_string(server.put("/v1/users/u", R"({"roles":{"default":"viewer"}})").ok(), "/token"));
  const auto tasks = server.list_tasks();
  const auto events = server.list_events(done);
  server.stop();
  std::filesystem::remove_all(server.data_directory());
  server.start();
  BOOST_TEST((user.list_tasks() == tasks && user.list_events(done) == events));
  BOOST_TEST(server.submit(R"({"service":"later","input":{"n":1},"idempotency_key":"k"})") == waiting);
  BOOST_TEST(get_integer(server.claim("later"), "/input/n") == 1);
}

BOOST_AUTO_TEST_CASE(kcat_reads_task_events_in_order) {
  const Server server({.kafka = true});
  const std::string id = run_with_one_retry(server);
  const Strings lines = wait_for_published(server, "%k %h", 5);
  BOOST_REQUIRE(lines.size() == 5U);
  int seq = 0;
  for (const std::string type : {"created", "attempted", "failed", "attempted", "succeeded"}) {
    const std::string& line = lines[seq++];
    BOOST_TEST(line.starts_with(id + " "));
    BOOST_TEST(contains(line, "ce_id=" + id + "/" + std::to_string(seq) + ","));
    BOOST_TEST(contains(line, "ce_type=waybill.task." + type + ","));
  }
  BOOST_TEST(!contains(absl::StrJoin(wait_for_published(server, "%s", 5), ""), "private"));
}

BOOST_AUTO_TEST_CASE(json_record_values_equal_api_events) {
  const Server server({.config = R"(topic_format = "json")", .kafka = true});
  const auto events = server.list_events(run_with_one_retry(server));
  std::vector<Json> values;
  for (const std::string& line : wait_for_published(server, "%s", 5)) values.push_back(parse_json(line));
  BOOST_TEST(values == events, boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(startup_failure_reports_its_cause) {
  const ReservedPort unused_port;
  const std::string unreachable = "127.0.0.1:" + std::to_string(unused_port.number());
  const std::pair<ServerOptions, std::string> invalid_cases[] = {
      {{.brokers = unreachable}, "cannot reach Kafka at " + unreachable},
      {{.environment = {{"WAYBILL_SECRET", ""}}}, "WAYBILL_SECRET"},
      {{.arguments = {"--advertise", "node-a:7420"}}, "--advertise must be a URL"},
      {{.config = "[kafka]\nsasl.usrname = \"u\""}, "sasl.usrname"}};
  for (auto [options, cause] : invalid_cases) {
    options.kafka = true;
    options.start = false;
    const ProcessResult result = Server(options).launch().wait();
    BOOST_TEST(result.exit_code != 0);
    BOOST_TEST(contains(result.err, cause));
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
