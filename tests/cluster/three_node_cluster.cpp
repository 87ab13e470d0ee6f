#include "tests/cluster/three_node_cluster.hpp"

namespace waybill::test {
namespace {

ServerOptions make_node_options(int index, ServerOptions options, const std::string& prefix,
                                const std::function<void(int, ServerOptions&)>& adjust) {
  options.node = std::array{"node-a", "node-b", "node-c"}.at(index);
  options.kafka = true;
  options.topic_prefix = prefix;
  options.start = false;
  if (adjust) adjust(index, options);
  return options;
}

}  // namespace

ThreeNodeCluster::ThreeNodeCluster(ServerOptions options,
                                   const std::function<void(int, ServerOptions&)>& adjust,
                                   std::size_t initial_standby_count)
    : standby_count(initial_standby_count),
      a(make_node_options(0, options, options.topic_prefix, adjust)),
      b(make_node_options(1, options, a.options.topic_prefix, adjust)),
      c(make_node_options(2, options, a.options.topic_prefix, adjust)) {
  // Launch concurrently, so that the nodes also race to create the topics.
  for (Server* node : nodes) node->launch();
  for (Server* node : nodes) node->wait_until_ready();
  const Layout layout = wait_for_completed_moves({&a, &b, &c}, standby_count);
  shard_domains = create_shard_domains(c);
  for (const Server* node : nodes)
    domains.push_back(shard_domains[list_shards(layout.at(node->options.node).owned).front()]);
}

ThreeNodeCluster::ShardRoles ThreeNodeCluster::get_roles(ShardId shard) const {
  const Layout layout = wait_for_completed_moves({&a, &b, &c}, standby_count);
  auto sorted_nodes = nodes;
  std::ranges::sort(sorted_nodes, std::greater{}, [&](const Server* node) {
    const NodeShards& shards = layout.at(node->options.node);
    return std::pair(shards.owned[shard], shards.standby[shard]);
  });
  return {*sorted_nodes[0], *sorted_nodes[1], *sorted_nodes[2]};
}

}  // namespace waybill::test
