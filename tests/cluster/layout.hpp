// Which nodes keep which shards, as GET /v1/nodes reports it.
#pragma once

#include <set>

#include "events/commit/ids.hpp"
#include "tests/support/end_to_end.hpp"

namespace waybill::test {

struct NodeShards {
  ShardSet owned, standby, catching_up;

  ShardSet get_kept_shards() const { return owned | standby | catching_up; }
  bool operator==(const NodeShards&) const = default;
};

/// By node name.
using Layout = std::map<std::string, NodeShards>;

/// Returns an empty layout if `node` does not respond with 200.
Layout get_layout(const Api& node);

/// Returns the layout once all of `nodes` report the same one, in which they are the only nodes, owners and
/// copies are balanced to within 1, and no shard is catching up. Throws on timeout.
Layout wait_for_balanced_layout(const std::vector<const Server*>& nodes, std::size_t standby_count = 1);

/// A balanced layout is only the plan. This also waits until the old owners have unloaded their shards, and
/// the new ones have loaded them. Until then a task's `wait_reason` can be `unavailable`.
Layout wait_for_completed_moves(const std::vector<const Server*>& nodes, std::size_t standby_count = 1);

ShardId get_domain_shard(const Api& node, const std::string& domain);

/// Creates one domain in each shard of a cluster that has only `default`. Returns their names by shard.
Strings create_shard_domains(const Api& node);

}  // namespace waybill::test
