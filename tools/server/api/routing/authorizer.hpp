// Authenticates a request and enforces its route's right. No other code does.
#pragma once

#include <functional>
#include <string>

#include "projections/runtime/views.hpp"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

/// The same error whether the task does not exist or the caller may not see it.
RequestError make_unknown_task_error(const Call& call);

class Authorizer {
 public:
  Authorizer(const ShardAccess& shards, std::string administrator_token);

  /// Sets the call's caller and domains, then calls `on_authorized` inside `run_guarded` on the call's loop.
  /// Otherwise throws a RequestError, or responds with it later. A call without a route needs only a token.
  void authorize(const CallPtr& call, std::function<void(const CallPtr&)> on_authorized) const;
  /// The second step for a call with Scope::task, on a node that keeps its shard: sets its task and domain.
  void authorize_task(const CallPtr& call, std::function<void(const CallPtr&)> on_authorized) const;

 private:
  void check_access(Call& call) const;
  void authenticate(Call& call) const;
  void select_domains(Call& call) const;
  static void resolve_task(Call& call, ViewReader& views);

  const AccountCache& accounts_;
  /// Whether other nodes write the journal too, so that `accounts_` can be stale.
  bool is_clustered_;
  std::string administrator_token_;
};

}  // namespace waybill::api
