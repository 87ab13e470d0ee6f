#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(monitoring)

/// Returns promtool's error output, or an empty string on success.
std::string run_promtool(Strings arguments, const std::string& input = {}) {
  arguments.insert(arguments.begin(), "promtool");
  const ProcessResult result = run_process({arguments, {}, {}, input});
  return result.exit_code == 0 ? "" : "promtool failed: " + result.out + result.err;
}

BOOST_FIXTURE_TEST_CASE(metrics_are_accurate_and_cover_dashboard_and_alerts, Server) {
  submit(R"({"service":"a\"b","retry":{"wait_ms":0}})");
  report(claim("a\"b"), "fail");
  report(claim("a\"b"), "success");
  submit(R"({"service":"a\"b"})");
  const std::string text = get("/metrics").text;
  for (const auto& [name, suffix] :
       std::map<std::string, std::string>{{"tasks_created_total", "} 2"},
                                          {"tasks_finished_total", R"(,status="DONE"} 1)"},
                                          {"tasks", R"(,status="NEW"} 1)"},
                                          {"attempts_started_total", "} 2"},
                                          {"attempts_failed_total", "} 1"},
                                          {"attempt_duration_seconds_count", "} 2"}}) {
    BOOST_TEST(contains(text, "\nwaybill_" + name + R"({domain="default",service="a\"b")" + suffix + "\n"));
  }
  BOOST_TEST(run_promtool({"check", "metrics"}, text) == "");

  // The dashboard's queries are validated as recording rules.
  const std::string charts = read_file("tools/monitoring/grafana-dashboard.json");
  boost::json::array rules;
  const Json panels = parse_json(charts).at("panels");
  for (const Json& panel : panels.as_array()) {
    for (const Json& target : panel.at("targets").as_array()) {
      const std::string query =
          absl::StrReplaceAll(get_string(target, "/expr"), {{"$__rate_interval", "1m"}});
      rules.push_back({{"record", "chart" + std::to_string(rules.size())}, {"expr", query}});
    }
  }
  const std::string file = R"({"groups":[{"name":"charts","rules":)" + JsonBody(Json(rules)).text + "}]}";
  BOOST_TEST(run_promtool({"check", "rules", directory.write("charts.yml", file)}) == "");
  BOOST_TEST(run_promtool({"test", "rules", "tests/tools/server/api/alerts_test.yml"}) == "");

  put("/v1/partners/down", R"({"url":"http://127.0.0.1:1/","retry":{"limit":0}})").ok();
  wait_for_status(submit(R"({"partner":"down","document":{"content":"x"}})"), "FAILED");
  post("/v1/partners/down/hold").ok();
  const std::string all_metrics = text + get("/metrics").text;
  const std::string references =
      charts + read_file("tools/monitoring/alerts.yml") + read_file("docs/metrics.md");
  for (std::size_t offset = 0; (offset = references.find("waybill_", offset + 1)) != references.npos;) {
    const std::string name = references.substr(
        offset, references.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", offset) - offset);
    // These need a source or a poll, so tests/tools/server/sources and inbound check them.
    if (name.starts_with("waybill_source_") || name.starts_with("waybill_partner_poll_")) continue;
    BOOST_TEST((contains(all_metrics, name + " ") || contains(all_metrics, name + "{")),
               name << " is not a metric");
  }
}

BOOST_FIXTURE_TEST_CASE(label_cardinality_is_bounded_and_totals_are_preserved, Server) {
  std::string batch = R"({"tasks":[{"service":"s"})";
  for (int service = 1; service < 150; ++service)
    batch += R"(,{"service":"s)" + std::to_string(service) + "\"}";
  post("/v1/tasks/batch", batch + "]}").ok();
  BOOST_TEST(
      contains(get("/metrics").text, R"(waybill_tasks_created_total{domain="default",service="/other"} 50)"));
}

/// Returns the sum of `metric` over all label values.
int sum_metric(const Api& node, const std::string& metric) {
  const std::string text = node.get("/metrics").text;
  int sum = 0;
  for (const auto line_view : absl::StrSplit(text, '\n')) {
    const std::string line(line_view);
    if (line.substr(0, line.find_first_of("{ ")) == "waybill_" + metric)
      sum += std::stoi(line.substr(line.rfind(' ')));
  }
  return sum;
}

BOOST_AUTO_TEST_CASE(metrics_of_two_nodes_sum_to_cluster_total) {
  const Server first({.kafka = true});
  const Server second({.node = "node-b", .kafka = true, .topic_prefix = first.options.topic_prefix});
  BOOST_REQUIRE(wait_until(
      [&] { return sum_metric(first, "shards_owned") == 4 && sum_metric(second, "shards_owned") == 4; }));
  constexpr int domain_count = 6;
  for (int number = 0; number < domain_count; ++number) {
    const std::string domain = "d" + std::to_string(number);
    first.put("/v1/domains/" + domain).ok();
    first.post("/v1/tasks?domain=" + domain, R"({"service":"a"})").ok();
  }
  for (const char* metric : {"tasks", "tasks_created_total"}) {
    const int first_sum = sum_metric(first, metric);
    BOOST_TEST(
        (first_sum > 0 && first_sum < domain_count && first_sum + sum_metric(second, metric) == domain_count),
        metric);
  }
}

BOOST_AUTO_TEST_CASE(log_is_json_lines_without_tokens_or_payloads) {
  Server server({.environment = {{"WAYBILL_LOG", "debug"}}});
  server.submit(R"({"service":"a","input":"private"})");
  server.stop();
  const std::string log = server.process().read_stderr();
  for (const auto line : absl::StrSplit(log, '\n', absl::SkipEmpty()))
    BOOST_TEST(get_timestamp(parse_json(std::string(line)), "/time") > 0);
  BOOST_TEST(contains(
      log,
      R"("request":{"method":"POST","route":"/v1/tasks","user":"admin","domain":"default","status":201,)"));
  BOOST_TEST((!log.contains(server.token) && !log.contains("private")));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
