// Matches shards to nodes so that the nodes' loads are balanced, at the lowest total cost.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace waybill {

/// By shard, then by node. nullopt forbids the pair.
using MatchingCosts = std::vector<std::vector<std::optional<std::int64_t>>>;

/// Returns `nodes_per_shard` distinct node indexes for each shard, in ascending order. Each pair adds 1 to
/// the node's entry in `loads`. Balance takes precedence over cost. `costs` must allow enough pairs.
std::vector<std::vector<std::size_t>> match_balanced(const MatchingCosts& costs, std::size_t nodes_per_shard,
                                                     std::vector<std::size_t> loads);

}  // namespace waybill
