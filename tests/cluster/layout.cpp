#include "tests/cluster/layout.hpp"

#include <ranges>

#include <fmt/format.h>

namespace waybill::test {
namespace {

ShardSet parse_shard_set(const Json& shards) {
  ShardSet shard_set;
  for (const Json& shard : shards.as_array()) shard_set.set(shard.as_int64());
  return shard_set;
}

bool is_balanced(const Layout& layout, std::size_t standby_count) {
  std::set<std::size_t> owned_counts, copy_counts;
  std::vector<std::size_t> owner_counts(shard_count_default), standby_counts(shard_count_default);
  for (const NodeShards& node : layout | std::views::values) {
    if (node.catching_up.any()) return false;
    owned_counts.insert(node.owned.count());
    copy_counts.insert(node.get_kept_shards().count());
    for (const ShardId shard : list_shards(node.owned)) ++owner_counts[shard];
    for (const ShardId shard : list_shards(node.standby)) ++standby_counts[shard];
  }
  const auto is_within_one = [](const auto& counts) { return *counts.rbegin() - *counts.begin() <= 1; };
  return is_within_one(owned_counts) && is_within_one(copy_counts) &&
         std::ranges::count(owner_counts, 1U) == shard_count_default &&
         std::ranges::count(standby_counts, std::min(standby_count, layout.size() - 1)) ==
             shard_count_default;
}

}  // namespace

Layout get_layout(const Api& node) {
  const HttpReply reply = node.get("/v1/nodes");
  if (reply.status != 200) return {};
  Layout layout;
  for (const Json body = reply.json(); const Json& entry : body.at("nodes").as_array()) {
    layout[get_string(entry, "/name")] = {parse_shard_set(entry.at("shards")),
                                          parse_shard_set(entry.at("standby_shards")),
                                          parse_shard_set(entry.at("catching_up_shards"))};
  }
  return layout;
}

Layout wait_for_balanced_layout(const std::vector<const Server*>& nodes, std::size_t standby_count) {
  Layout layout;
  const auto reports_layout = [&](const Server* node) {
    return layout.contains(node->options.node) && get_layout(*node) == layout;
  };
  if (wait_until([&] {
        layout = get_layout(*nodes.front());
        return layout.size() == nodes.size() && is_balanced(layout, standby_count) &&
               std::ranges::all_of(nodes, reports_layout);
      }))
    return layout;
  std::string message = "timed out waiting for a balanced layout";
  for (const Server* node : nodes)
    message += "\n" + node->options.node + " reports " + node->get("/v1/nodes").text;
  throw std::runtime_error(message);
}

Layout wait_for_completed_moves(const std::vector<const Server*>& nodes, std::size_t standby_count) {
  Layout layout;
  const auto has_loaded_shards = [&](const Server* node) {
    const std::size_t owned_count = layout.at(node->options.node).owned.count();
    return node->get("/metrics").text.contains(fmt::format("\nwaybill_shards_owned {}\n", owned_count));
  };
  if (wait_until([&] {
        layout = wait_for_balanced_layout(nodes, standby_count);
        return std::ranges::all_of(nodes, has_loaded_shards);
      }))
    return layout;
  throw std::runtime_error("timed out waiting for the owners to load their shards");
}

ShardId get_domain_shard(const Api& node, const std::string& domain) {
  return get_integer(node.get("/v1/domains/" + domain).ok(), "/shard");
}

Strings create_shard_domains(const Api& node) {
  Strings domains(shard_count_default);
  for (std::size_t index = 0; index < domains.size(); ++index) {
    const std::string name = "d" + std::to_string(index);
    node.put("/v1/domains/" + name).ok();
    domains.at(get_domain_shard(node, name)) = name;
  }
  BOOST_REQUIRE_MESSAGE(!std::ranges::contains(domains, ""), "two new domains share a shard");
  return domains;
}

}  // namespace waybill::test
