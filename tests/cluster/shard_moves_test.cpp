// Tests nodes that join and leave, and shards that have no standby.
#include <future>

#include <fmt/format.h>

#include "projections/runtime/views_path.hpp"
#include "tests/cluster/event_reader.hpp"
#include "tests/cluster/programs.hpp"
#include "tests/cluster/three_node_cluster.hpp"
#include "tests/cluster/traffic.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(shard_moves)

std::string format_marker(ShardId shard) { return fmt::format("marker-of-shard-{}.", shard); }

void submit_markers(const ThreeNodeCluster& cluster) {
  for (ShardId shard = 0; shard < shard_count_default; ++shard) {
    // Twice, because a page boundary may split one copy.
    const Json task = {{"service", "marker"}, {"input", format_marker(shard) + format_marker(shard)}};
    cluster.a.post("/v1/tasks?domain=" + cluster.shard_domains[shard], task).ok();
  }
}

void check_stored_shards(const Server& node, ShardSet expected) {
  ShardSet with_marker, with_views;
  const bool is_expected = wait_until([&] {
    std::string bytes, paths;
    for (const auto& file : std::filesystem::directory_iterator(node.data_directory())) {
      bytes += read_file(file);
      paths += file.path().string();
    }
    for (ShardId shard = 0; shard < shard_count_default; ++shard) {
      with_marker[shard] = bytes.contains(format_marker(shard));
      with_views[shard] = paths.contains(get_views_path(node.data_directory(), shard).string());
    }
    return with_marker == expected && with_views == expected;
  });
  BOOST_TEST(is_expected,
             fmt::format("{} keeps shards {}, but has the data of {} and the views of {}", node.options.node,
                         fmt::join(list_shards(expected), ","), fmt::join(list_shards(with_marker), ","),
                         fmt::join(list_shards(with_views), ",")));
}

void check_offline_commands(const Server& stopped_node, ShardSet kept_shards) {
  const ReservedPort port;
  ShardId first_missing_shard = 0;
  while (kept_shards[first_missing_shard]) ++first_missing_shard;
  for (Strings arguments :
       {Strings{"replay"},
        {"serve", "--read-only", "--listen", fmt::format("127.0.0.1:{}", port.number())}}) {
    arguments.insert(arguments.end(), {"--data", stopped_node.data_directory()});
    const ProcessResult result = stopped_node.run_cli(arguments);
    BOOST_TEST(result.exit_code != 0);
    BOOST_TEST(contains(result.err, fmt::format("lacks shards {}", first_missing_shard)));
  }
  BOOST_TEST(contains(verify_node(stopped_node, get_test_brokers()),
                      fmt::format("The views of {} shards", kept_shards.count())));
}

BOOST_FIXTURE_TEST_CASE(joining_node_moves_fewest_shards_and_fails_no_request, ThreeNodeCluster) {
  submit_markers(*this);
  const Layout before = wait_until_balanced();
  for (const Server* node : nodes)
    check_stored_shards(*node, before.at(node->options.node).get_kept_shards());

  // Each stream ends at the second set of markers.
  std::vector<std::future<EventReader>> streams;
  for (const Server* node : nodes) {
    EventReader reader;
    reader.seek_to_end(*node);
    streams.push_back(std::async(std::launch::async, [node, reader] mutable {
      std::size_t marker_count = 0, event_count = 0;
      reader.read_until(*node, [&] {
        for (; event_count < reader.events.size(); ++event_count)
          marker_count += get_value(reader.events[event_count], "/service") == "marker";
        return marker_count == shard_count_default;
      });
      return reader;
    }));
  }
  UnretriedTraffic traffic({&a, &b, &c}, shard_domains);
  traffic.wait_for_progress();
  const Server d({.node = "node-d", .kafka = true, .topic_prefix = a.options.topic_prefix});
  const Layout after = wait_for_balanced_layout({&a, &b, &c, &d});
  for (const Server* node : std::vector<const Server*>{&a, &b, &c, &d})
    check_stored_shards(*node, after.at(node->options.node).get_kept_shards());
  traffic.wait_for_progress();
  const std::set<std::string> submitted_ids = traffic.finish_and_check();

  for (const auto& [name, shards] : before) {
    BOOST_TEST((after.at(name).owned & ~shards.owned).none(), name << " became an owner");
    BOOST_TEST((after.at(name).get_kept_shards() & ~shards.get_kept_shards()).none(), name << " made a copy");
  }
  submit_markers(*this);
  for (auto& stream : streams)
    BOOST_TEST(std::ranges::equal(stream.get().list_task_ids("traffic"), submitted_ids));
  BOOST_TEST((d.list_tasks() == a.list_tasks()));

  UnretriedTraffic traffic_during_stop({&a, &b, &d}, shard_domains);
  traffic_during_stop.wait_for_progress();
  BOOST_TEST(c.stop() == 0);
  traffic_during_stop.wait_for_progress();
  traffic_during_stop.finish_and_check();
  check_offline_commands(c, after.at("node-c").get_kept_shards());
}

BOOST_AUTO_TEST_CASE(shard_without_standby_is_handed_over_on_sigterm_and_named_in_errors_after_sigkill) {
  // The long session timeout keeps the killed node's shards from being reassigned during the checks.
  ThreeNodeCluster cluster(
      {.config = "standby_count = 0\ndrain_grace_ms = 600_000\n[kafka]\nsession.timeout.ms = 30000"}, {}, 0);
  Server &a = cluster.a, &b = cluster.b;
  submit_markers(cluster);
  UnretriedTraffic traffic({&a, &b}, cluster.shard_domains);
  traffic.wait_for_progress();
  BOOST_TEST(cluster.c.stop() == 0);
  const Layout layout = wait_for_balanced_layout({&a, &b}, 0);
  traffic.wait_for_progress();
  traffic.finish_and_check();
  const std::vector<Json> markers = a.list_tasks("service=marker");
  BOOST_TEST(markers.size() == shard_count_default);

  const std::vector<ShardId> lost_shards = list_shards(layout.at("node-b").owned);
  b.kill();
  std::vector<std::future<HttpReply>> replies;
  for (const std::string& path : Strings{"/v1/tasks", "/v1/stats", "/v1/partners", "/v1/audit", "/v1/events",
                                         "/v1/tasks?domain=" + cluster.shard_domains[lost_shards.front()]})
    replies.push_back(std::async(std::launch::async, [&a, path] { return a.get(path); }));
  for (auto& pending_reply : replies) {
    const HttpReply reply = pending_reply.get();
    BOOST_TEST(reply.status == 503, reply.text);
    const auto is_named = [&](ShardId shard) {
      return reply.text.contains(fmt::format("shard {} cannot be reached", shard));
    };
    BOOST_TEST(std::ranges::any_of(lost_shards, is_named), reply.text);
  }
  for (const ShardId shard : list_shards(layout.at("node-a").owned)) {
    const std::string domain_filter = "domain=" + cluster.shard_domains[shard];
    a.post("/v1/tasks?" + domain_filter, R"({"service":"other"})").ok();
    BOOST_TEST(a.list_tasks("service=other&" + domain_filter).size() == 1U);
  }
  b.start();
  BOOST_REQUIRE(wait_until([&] { return a.get("/v1/tasks").status == 200; }));
  BOOST_TEST((a.list_tasks("service=marker") == markers));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
