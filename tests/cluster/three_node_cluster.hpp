// A cluster of three nodes, with a domain in each shard.
#pragma once

#include <array>

#include "tests/cluster/layout.hpp"

namespace waybill::test {

struct ThreeNodeCluster {
  /// The nodes by their role for one shard.
  struct ShardRoles {
    Server &owner, &standby, &non_keeper;
  };

  /// `adjust` may change the options of node 0, 1 and 2.
  explicit ThreeNodeCluster(ServerOptions options = {},
                            const std::function<void(int, ServerOptions&)>& adjust = {},
                            std::size_t initial_standby_count = 1);

  Layout wait_until_balanced() const { return wait_for_balanced_layout({&a, &b, &c}, standby_count); }
  /// Waits until no shard is moving. `standby_count` must be 1.
  ShardRoles get_roles(ShardId shard) const;
  ShardRoles get_roles(const std::string& domain) const { return get_roles(get_domain_shard(a, domain)); }

  const std::size_t standby_count;
  Server a, b, c;
  const std::array<Server*, 3> nodes{&a, &b, &c};
  /// By shard.
  Strings shard_domains;
  /// Until a node joins or leaves, `domains[i]` is owned by `nodes[i]`.
  Strings domains;
};

}  // namespace waybill::test
