// Tests three nodes and three brokers under load and network partitions. WAYBILL_TEST_ROUNDS adds rounds.
#include <iostream>

#include <fmt/format.h>

#include "tests/cluster/load_generator.hpp"
#include "tests/cluster/network.hpp"
#include "tests/cluster/programs.hpp"

namespace waybill::test {
// Disabled unless selected by name, because it permanently moves the process into a network namespace.
BOOST_AUTO_TEST_SUITE(network_faults, *boost::unit_test::disabled())

/// The brokers use the lower host indexes.
constexpr int first_node_host = 3;

std::string format_broker_list(const char* pattern) {
  Strings parts;
  for (int host = 0; host < 3; ++host) {
    parts.push_back(
        fmt::format(fmt::runtime(pattern), fmt::arg("id", host), fmt::arg("host", Network::address(host))));
  }
  return fmt::to_string(fmt::join(parts, ","));
}

/// Waits until every partition has three in-sync replicas, and returns the leader of journal `partition`.
int find_leader(const std::string& brokers, int partition) {
  Json topics;
  const auto is_fully_replicated = [](const Json& topic) {
    return get_string(topic, "/topic").starts_with("single.") ||
           std::ranges::all_of(topic.at("partitions").as_array(),
                               [](const Json& found) { return found.at("isrs").as_array().size() == 3; });
  };
  BOOST_REQUIRE(wait_until([&] {
    topics = parse_json(run_checked({"kcat", "-LJ", "-m", "60", "-b", brokers})).at("topics");
    return std::ranges::all_of(topics.as_array(), is_fully_replicated);
  }));
  const auto journal = std::ranges::find(topics.as_array(), "waybill.journal",
                                         [](const Json& topic) { return get_string(topic, "/topic"); });
  return get_integer(*journal, fmt::format("/partitions/{}/leader", partition));
}

void check_reads_do_not_grow_idle_journal(const ThreeNodeCluster& cluster, const std::string& brokers) {
  const auto read_from_each_node = [&] {
    for (const Server* node : cluster.nodes) node->list_tasks();
    return read_topic(brokers, "waybill.journal", "%k").size();
  };
  // The first reads after a commit write barriers, and startup may still be committing.
  BOOST_TEST(wait_until([&] {
    const std::size_t record_count = read_from_each_node();
    return read_from_each_node() == record_count && read_from_each_node() == record_count;
  }));
}

/// Only a shard's standby still reaches the leader of its partition, so that broker never learns that it was
/// replaced.
void check_deposed_broker_causes_no_stale_read(const ThreeNodeCluster& cluster, const std::string& brokers) {
  const std::string query = "?domain=" + cluster.domains[0];
  const int leader = find_leader(brokers, get_domain_shard(cluster.a, cluster.domains[0]));
  const auto [owner, standby, non_keeper] = cluster.get_roles(cluster.domains[0]);
  // Continuous reads keep the standby from refreshing its leader metadata.
  std::jthread reader([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); sleep_ms(200)) standby.get("/v1/tasks" + query);
  });
  Network::isolate({leader},
                   first_node_host + (std::ranges::find(cluster.nodes, &standby) - cluster.nodes.begin()));
  HttpReply submitted;
  BOOST_REQUIRE(wait_until([&] {
    submitted = owner.post("/v1/tasks" + query, R"({"service":"unclaimed","idempotency_key":"k"})");
    return submitted.status / 100 == 2;
  }));
  const std::string path = "/v1/tasks/" + get_string(submitted.json(), "/id") + query;
  for (const Server* node : {&standby, &non_keeper}) {
    const int status = node->get(path).status;
    BOOST_TEST((status == 200 || status == 503), "a read of an acknowledged task got " << status);
  }
  Network::heal();
  BOOST_REQUIRE(wait_until([&] { return standby.get(path).status == 200; }));
  cluster.wait_until_balanced();
}

void check_single_replica_is_logged(const std::string& brokers) {
  const Server server({.config = "replication_factor = 1\nshards = 1",
                       .kafka = true,
                       .topic_prefix = "single",
                       .brokers = brokers});
  BOOST_TEST(contains(server.read_log(), "single.journal has 1 replica although Kafka has 3 brokers"));
}

BOOST_AUTO_TEST_CASE(no_data_is_lost_in_partitions_leader_crashes_and_node_freezes) {
  if (const std::string reason = Network::find_unsupported_reason(); !reason.empty()) {
    std::cout << "SKIPPED: this test needs user and network namespaces, a bridge and nftables; " << reason;
    return;
  }
  run_checked({"tools/kafka", "install"});
  const Network network(6);
  std::deque<DedicatedBroker> brokers;
  for (int host = 0; host < 3; ++host) {
    brokers.emplace_back(fmt::format("node.id={0}\nlisteners=PLAINTEXT://{1}:9092,CONTROLLER://{1}:9093\n"
                                     "controller.quorum.voters={2}\noffsets.topic.replication.factor=3\n"
                                     "default.replication.factor=3",
                                     host, Network::address(host), format_broker_list("{id}@{host}:9093")),
                         network.make_wrapper(host));
  }
  for (DedicatedBroker& broker : brokers) broker.wait_until_ready();
  const std::string addresses = format_broker_list("{host}:9092");
  BOOST_REQUIRE(
      wait_until([&] { return contains(run_process({{"kcat", "-L", "-b", addresses}}).out, "3 brokers"); }));

  ThreeNodeCluster cluster(
      {.config = R"(topic_format = "json")", .topic_prefix = "waybill", .brokers = addresses},
      [&](int index, ServerOptions& options) {
        options.host = Network::address(first_node_host + index);
        options.wrapper = network.make_wrapper(first_node_host + index);
      });
  check_reads_do_not_grow_idle_journal(cluster, addresses);
  // Before any fault, since a broker that was isolated is missing from the metadata for a while.
  check_single_replica_is_logged(addresses);
  check_deposed_broker_causes_no_stale_read(cluster, addresses);
  LoadGenerator load(cluster);
  load.wait_for_progress();

  const auto find_leader_of_owned_shard = [&](int index) {
    const ShardSet owned = cluster.wait_until_balanced().at(cluster.nodes[index]->options.node).owned;
    return find_leader(addresses, list_shards(owned).front());
  };
  const char* configured_rounds = std::getenv("WAYBILL_TEST_ROUNDS");
  const int rounds = configured_rounds ? std::stoi(configured_rounds) : 1;
  for (int round = 0; round < rounds; ++round) {
    const int index = round % 3;
    BOOST_TEST_MESSAGE("a node is isolated, with the leader of one of its partitions");
    Network::isolate({first_node_host + index, find_leader_of_owned_shard(index)});
    load.wait_for_progress();
    BOOST_TEST(wait_until([&] { return cluster.nodes[index]->get("/readyz").status == 503; }));
    Network::heal();
    cluster.wait_until_balanced();

    BOOST_TEST_MESSAGE("a partition's leader is killed, and its owner frozen");
    const int next = (index + 1) % 3;
    DedicatedBroker& leader = brokers.at(find_leader_of_owned_shard(next));
    leader.kill();
    cluster.nodes[next]->freeze();
    load.wait_for_progress();
    cluster.nodes[next]->thaw();
    cluster.wait_until_balanced();
    load.wait_for_progress();
    // The final check runs without the killed broker, to show that two replicas hold every record.
    if (round + 1 == rounds) break;
    leader.launch();
    leader.wait_until_ready();
  }
  load.finish_and_check(addresses);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
