#include "events/journal/balanced_matching.hpp"

#include <algorithm>
#include <utility>

#include "events/support/assert.hpp"

namespace waybill {
namespace {

using Matching = std::vector<std::vector<std::size_t>>;

/// The last step of the cheapest path to a node: `shard` moves to it from `previous_node`, or is added.
struct PathStep {
  std::int64_t total_cost = 0;
  std::size_t shard = 0;
  std::optional<std::size_t> previous_node;
};

/// Bellman-Ford, because moving a shard off a node has a negative cost.
std::vector<std::optional<PathStep>> find_cheapest_paths(const MatchingCosts& costs, const Matching& matching,
                                                         std::size_t added_shard) {
  std::vector<std::optional<PathStep>> paths(costs[added_shard].size());
  bool has_changed = false;
  const auto relax_edges = [&](std::size_t shard, std::int64_t base_cost, std::optional<std::size_t> from) {
    for (std::size_t node = 0; node < paths.size(); ++node) {
      if (!costs[shard][node]) continue;
      const std::int64_t total_cost = base_cost + *costs[shard][node];
      if (paths[node] && paths[node]->total_cost <= total_cost) continue;
      if (std::ranges::contains(matching[shard], node)) continue;
      paths[node] = {total_cost, shard, from};
      has_changed = true;
    }
  };
  relax_edges(added_shard, 0, std::nullopt);
  while (std::exchange(has_changed, false)) {
    for (std::size_t shard = 0; shard < matching.size(); ++shard) {
      for (const std::size_t node : matching[shard]) {
        if (paths[node]) relax_edges(shard, paths[node]->total_cost - *costs[shard][node], node);
      }
    }
  }
  return paths;
}

}  // namespace

// A minimum-cost flow, by successive shortest paths.
Matching match_balanced(const MatchingCosts& costs, std::size_t nodes_per_shard,
                        std::vector<std::size_t> loads) {
  Matching matching(costs.size());
  for (std::size_t index = 0; index < costs.size() * nodes_per_shard; ++index) {
    const auto paths = find_cheapest_paths(costs, matching, index % costs.size());
    const auto get_rank = [&](std::size_t node) { return std::pair(loads[node], paths[node]->total_cost); };
    std::optional<std::size_t> end_node;
    for (std::size_t node = 0; node < paths.size(); ++node) {
      if (paths[node] && (!end_node || get_rank(node) < get_rank(*end_node))) end_node = node;
    }
    WAYBILL_ASSERT(end_node.has_value(), "costs allows too few pairs");
    ++loads[*end_node];
    for (auto node = end_node; node; node = paths[*node]->previous_node) {
      const PathStep& step = *paths[*node];
      if (step.previous_node) std::erase(matching[step.shard], *step.previous_node);
      matching[step.shard].push_back(*node);
    }
  }
  for (auto& nodes : matching) std::ranges::sort(nodes);
  return matching;
}

}  // namespace waybill
