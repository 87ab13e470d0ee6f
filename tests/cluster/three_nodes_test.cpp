// Tests that three nodes behave as one system.
#include <csignal>

#include <fmt/format.h>

#include "tests/cluster/load_generator.hpp"
#include "tests/cluster/programs.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(three_nodes)

BOOST_FIXTURE_TEST_CASE(any_node_serves_any_request_and_reads_every_write, ThreeNodeCluster) {
  for (std::size_t round = 0; round < 9; ++round) {
    const Server &first = *nodes[round % 3], &second = *nodes[(round + 1) % 3],
                 &third = *nodes[(round + 2) % 3];
    const std::string query = "?domain=" + domains[round / 3];
    const Json user =
        first.put(fmt::format("/v1/users/u{}", round), Json{{"roles", {{domains[round / 3], "operator"}}}})
            .ok();
    const std::string id = get_string(
        second.with_token(get_string(user, "/token")).post("/v1/tasks" + query, R"({"service":"s"})").ok(),
        "/id");
    BOOST_TEST(third.get_status(id) == "NEW");
    const Json attempt =
        get_value(first.post("/v1/claims" + query, R"({"worker":"w","services":["s"]})").ok(), "/attempts/0");
    BOOST_TEST(second.get_status(id) == "RUNNING");
    third
        .post("/v1/reports" + query,
              fmt::format(R"({{"reports":[{{"task":"{}","token":"{}","status":"success"}}]}})", id,
                          get_string(attempt, "/token")))
        .ok();
    BOOST_TEST(get_integer(first.get("/v1/stats").ok(), "/status/DONE") == static_cast<int>(round) + 1);
    BOOST_TEST(first.post("/v1/tasks/" + id + "/interrupt").status == 409);
  }

  // The claim, the submission and the shard are each on a different node.
  const ShardRoles roles = get_roles("default");
  Json attempt;
  std::jthread worker([&] { attempt = roles.non_keeper.claim("awaited"); });
  const std::string id = roles.standby.submit(R"({"service":"awaited"})");
  worker.join();
  BOOST_TEST(get_string(attempt, "/task") == id);

  const std::string table = b.run_cli({"nodes"}).out;
  for (const Server* node : nodes) BOOST_TEST(contains(table, node->options.node + "  " + node->url));
  BOOST_TEST(wait_until([&] { return get_value(b.get("/v1/nodes").ok(), "/nodes/2/lag") == 0; }));
  BOOST_TEST(b.post("/internal/request", "{}").status == 401);
}

BOOST_FIXTURE_TEST_CASE(partner_limits_are_enforced_across_nodes_and_owner_changes, ThreeNodeCluster) {
  constexpr std::size_t count = 18;
  constexpr Millis window_ms = 500;
  Receiver partner([](const ReceivedRequest&) { return MockResponse{.delay_ms = 50}; });
  const auto [owner, standby, non_keeper] = get_roles("default");
  non_keeper
      .put("/v1/partners/p",
           Json{{"url", partner.url()}, {"concurrency", 2}, {"rate", {{"limit", 3}, {"per_ms", window_ms}}}})
      .ok();
  standby.post("/v1/partners/p/hold").ok();
  const std::string large(3 << 20, 'x');
  non_keeper.post("/v1/partners/p/documents", large).ok();
  for (std::size_t i = 1; i < count; ++i)
    nodes[i % 3]->submit(R"({"partner":"p","document":{"content":"x"}})");
  BOOST_TEST(partner.request_count() == 0U);
  non_keeper.post("/v1/partners/p/release").ok();
  partner.wait_for_requests(4);
  BOOST_TEST(owner.stop() == 0);
  BOOST_REQUIRE(wait_until([&] { return non_keeper.list_tasks("status=DONE").size() == count; }));

  std::vector<Timestamp> starts;
  for (const Json& task : non_keeper.list_tasks()) starts.push_back(get_timestamp(task, "/started_at"));
  std::ranges::sort(starts);
  for (std::size_t i = 3; i < count; ++i) BOOST_TEST(starts[i] - starts[i - 3] >= window_ms);
  BOOST_TEST(partner.request_count() == count);
  BOOST_TEST(partner.max_concurrency() <= 2U);
  BOOST_TEST(std::ranges::count(partner.requests(), large, &ReceivedRequest::body) == 1);
}

BOOST_AUTO_TEST_CASE(rolling_restart_aborts_no_attempt) {
  const TempDirectory signals;
  ThreeNodeCluster cluster({.config = fmt::format(R"(topic_format = "json"
drain_grace_ms = 600_000
[services.nap]
command = ["sh", "-c", "signal={}/$(cat); until test -e $signal; do sleep 0.05; done"]
concurrency = 9)",
                                                  signals.path().string())});
  cluster.a.submit(R"({"service":"held"})");
  const Json held = cluster.b.claim("held", {{"lease_ms", 600'000}});
  LoadGenerator load(cluster, LoadGenerator::Workers::reliable);
  int round = 0;
  for (Server* node : cluster.nodes) {
    const Server& other = *cluster.nodes[++round % 3];
    const std::string path = "/v1/schedules/on-" + node->options.node;
    other
        .put(path, Json{{"type", "complex"},
                        {"cron", "0 0 29 2 *"},
                        {"target", node->options.node},
                        {"task", {{"service", "nap"}, {"input", round}}}})
        .ok();
    const std::string id = get_string(other.post(path + "/run").ok(), "/last_task");
    BOOST_TEST(get_string(other.wait_for_status(id, "RUNNING"), "/node") == node->options.node);

    // The other nodes serve its shards while its local attempt continues.
    node->process().signal(SIGTERM);
    BOOST_REQUIRE(wait_until([&] {
      ShardSet served_shards;
      for (const auto& [name, shards] : get_layout(other)) {
        if (name != node->options.node) served_shards |= shards.owned;
      }
      return served_shards.count() == shard_count_default;
    }));
    load.wait_for_progress();
    signals.write(std::to_string(round), "");
    BOOST_TEST(node->process().wait().exit_code == 0);
    BOOST_TEST(other.get_history(id) == "Created Attempted Succeeded");
    node->start();
    cluster.wait_until_balanced();
  }
  BOOST_TEST(get_value(cluster.c.report(held, "success"), "/ok") == true);
  load.finish_and_check(get_test_brokers());
}

BOOST_AUTO_TEST_CASE(nodes_communicate_over_tls_and_require_same_secret) {
  const TempDirectory keys;
  make_certificate(keys);
  const std::string certificate = keys.path() / "certificate.pem";
  ServerOptions options{.config = fmt::format("[tls]\ncertificate = \"{}\"\nkey = \"{}/key.pem\"",
                                              certificate, keys.path().string()),
                        .kafka = true,
                        .start = false};
  const auto wait_for_log = [](Server& node, const char* text) {
    return wait_until([&] { return contains(node.read_log(), text); });
  };
  Server owner(options);
  owner.launch();
  BOOST_REQUIRE(wait_for_log(owner, "is ready"));
  options.topic_prefix = owner.options.topic_prefix;
  options.node = "node-b";
  options.environment["WAYBILL_SECRET"] = std::string(32, 'x');
  Server entry(options);
  BOOST_TEST(contains(entry.launch().wait().err, "WAYBILL_SECRET"));

  entry.options.environment.clear();
  entry.launch();
  BOOST_REQUIRE(wait_for_log(entry, "is ready"));
  const auto call = [&](const Server& node, const std::string& path, const char* curl_option) {
    return parse_json(
        run_checked({"curl", "-fsS", "--noproxy", "*", "--retry", "9", "--cacert", certificate,
                     "--oauth2-bearer", node.token, curl_option, "https://" + node.address() + path}));
  };
  // One of the two nodes does not own the shard, and forwards the write.
  for (const auto& [writer, reader] : {std::pair{&entry, &owner}, {&owner, &entry}}) {
    Json task = call(*writer, "/v1/tasks", R"(-d{"service":"s"})");
    Json stored = call(*reader, "/v1/tasks/" + get_string(task, "/id"), "-G");
    // It is `unavailable` while the shard moves to the new node.
    for (Json* body : {&task, &stored}) body->as_object().erase("wait_reason");
    BOOST_TEST(stored == task);
  }
  BOOST_TEST(get_string(call(entry, "/v1/nodes", "-G"), "/nodes/0/address") == "https://" + owner.address());
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
