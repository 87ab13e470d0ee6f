// Makes a stored change of a user, a domain or a service take effect on every node.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "events/support/request_error.hpp"
#include "tools/server/engine/shard_access.hpp"

namespace waybill {

struct AccountSyncOptions {
  /// False for a change that only grants access, since a node syncs before it denies a request. Each node is
  /// then called once, and no failure is an error.
  bool needs_confirmation = true;
  /// Set for a change of a service.
  std::string domain, service;
};

/// Call it on a loop. Calls `done` there once every node has applied the change or has left the cluster, or
/// with an error that names a node that has done neither within 10 seconds.
void sync_accounts_on_all_nodes(const ShardAccess& shards, AccountSyncOptions options,
                                std::function<void(std::optional<RequestError>)> done);

}  // namespace waybill
