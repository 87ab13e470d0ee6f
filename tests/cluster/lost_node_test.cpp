// Tests failover from a node that freezes or crashes.
#include <future>

#include <fmt/format.h>

#include "tests/cluster/three_node_cluster.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(lost_node)

/// Starts a `nap` task on `node` and returns its id once it is RUNNING.
std::string start_sleep_task(const Api& api, const std::string& node) {
  const std::string path = "/v1/schedules/nap-" + node;
  api.put(path,
          Json{{"type", "complex"}, {"cron", "0 0 29 2 *"}, {"target", node}, {"task", {{"service", "nap"}}}})
      .ok();
  std::string id = get_string(api.post(path + "/run").ok(), "/last_task");
  BOOST_TEST(get_string(api.wait_for_status(id, "RUNNING"), "/node") == node);
  return id;
}

/// Returns the nodes that have completed a task of `schedule` with `run_at` later than `after`.
std::set<std::string> list_executing_nodes(const Api& api, const std::string& schedule, Timestamp after) {
  std::set<std::string> nodes;
  for (const Json& task : api.list_tasks("status=DONE&schedule=" + schedule)) {
    if (get_timestamp(task, "/run_at") > after) nodes.insert(get_string(task, "/node"));
  }
  return nodes;
}

void check_targets(const Api& api, const std::set<std::string>& live_nodes) {
  const Timestamp now = system_clock().now();
  BOOST_TEST(wait_until([&] {
    return list_executing_nodes(api, "all", now) == live_nodes &&
           !list_executing_nodes(api, "any", now).empty();
  }));
  if (live_nodes.contains("node-c"))
    BOOST_TEST(wait_until([&] { return !list_executing_nodes(api, "named", now).empty(); }));
  BOOST_TEST(list_executing_nodes(api, "named", now).size() == live_nodes.count("node-c"));
}

// A single test case, so that most steps overlap the 30 s in which a crashed node's leases expire.
BOOST_AUTO_TEST_CASE(shards_fail_over_from_crashed_or_frozen_node) {
  ThreeNodeCluster cluster({.config = R"(services.nap.command = ["sleep", "600"]
                          services.tick.command = ["true"])"});
  Server &a = cluster.a, &b = cluster.b, &c = cluster.c;
  for (const auto& [name, target] : {std::pair{"any", "$any"}, {"all", "$all"}, {"named", "node-c"}}) {
    b.put(std::string("/v1/schedules/") + name, Json{{"type", "repeat"},
                                                     {"interval_ms", 1000},
                                                     {"overlap", true},
                                                     {"target", target},
                                                     {"task", {{"service", "tick"}}}})
        .ok();
  }
  check_targets(a, {"node-a", "node-b", "node-c"});

  BOOST_TEST_CHECKPOINT("a frozen owner does not acknowledge a stale report");
  const std::string id = a.submit(R"({"service":"work"})");
  const Json attempt = a.claim("work", {{"lease_ms", 600'000}});
  const auto [owner, standby, non_keeper] = cluster.get_roles("default");
  owner.freeze();
  auto late_report = std::async([&] {
    return owner.post("/v1/reports",
                      fmt::format(R"({{"reports":[{{"task":"{}","token":"{}","status":"success"}}]}})", id,
                                  get_string(attempt, "/token")));
  });
  wait_for_balanced_layout({&standby, &non_keeper});
  non_keeper.report(attempt, "fail", {{"retry", false}});
  owner.thaw();
  const HttpReply reply = late_report.get();
  BOOST_TEST((reply.status == 503 || get_value(reply.json(), "/results/0/ok") == false), reply.text);
  BOOST_TEST(owner.get_history(id) == "Created Attempted Failed");
  const ShardId shard_of_c = list_shards(cluster.wait_until_balanced().at("node-c").owned).front();

  BOOST_TEST_CHECKPOINT("a node that restarts aborts its own attempts before it serves, and no other's");
  const std::string on_b = start_sleep_task(a, "node-b");
  const std::string on_c = start_sleep_task(a, "node-c");
  c.kill();
  b.restart();
  BOOST_TEST(b.get_status(on_b) == "ABORTED");

  BOOST_TEST_CHECKPOINT("a dead node's shards move");
  wait_for_balanced_layout({&a, &b});
  b.post("/v1/tasks?domain=" + cluster.shard_domains[shard_of_c], R"({"service":"s"})").ok();
  check_targets(b, {"node-a", "node-b"});

  BOOST_TEST_CHECKPOINT("a duplicate node name is rejected");
  ServerOptions same_name = b.options;
  const ProcessResult duplicate_result = Server(same_name).launch().wait();
  BOOST_TEST(duplicate_result.exit_code != 0);
  BOOST_TEST(contains(duplicate_result.err, "a live node at " + b.url + " is named node-b"));

  BOOST_TEST_CHECKPOINT("a crashed node's leases expire");
  b.wait_for_status(on_c, "ABORTED");
  c.start();
  cluster.wait_until_balanced();
  check_targets(c, {"node-a", "node-b", "node-c"});

  std::multiset<Timestamp> due_times;
  for (const Json& task : c.list_tasks("schedule=any")) due_times.insert(get_timestamp(task, "/run_at"));
  BOOST_TEST((std::ranges::adjacent_find(due_times) == due_times.end()), "a due time has two tasks");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
