// The definition of a route. `make_routes` in tools/server/api/routes.cpp creates all of them.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "events/account/permissions.hpp"
#include "events/commit/ids.hpp"

namespace waybill::api {

class Call;
using CallPtr = std::shared_ptr<Call>;

/// The domains in which a route's right is checked. All but `none` accept `?domain=`.
enum class Scope : std::uint8_t {
  none,
  /// For a write or a named entity: `Call::domain` is the selected domain, or `default`.
  domain,
  /// For a list: `Call::domains` is the selected domain, or all in which the caller has the right.
  domains,
  /// `{id}` in the path is a task: `Call::task` exists, and `Call::domain` is its domain.
  task,
  /// With Right::portal: `Call::domain` is that of the caller's partner.
  partner
};

struct Route {
  std::string_view method;
  /// Such as /v1/partners/{name}/hold. Where two match, the one with a literal segment wins.
  std::string path;
  Right right;
  Scope scope;
  /// Runs on any loop. It may throw a RequestError, and may respond asynchronously.
  std::function<void(const CallPtr&)> handle;
  /// The accepted query parameters. A name that ends in a dot is a prefix.
  std::vector<std::string_view> parameters;
  /// The handler reads the body itself, with `Exchange::read_chunk`.
  bool streams_body = false;
  /// With Right::none: the route is unavailable while the server starts, as those with a right are.
  bool needs_accounts = false;

  // A handler that reads views runs on a node that keeps the shard. It cannot stream.
  /// Selects `Call::shard`. With Scope::task the task's id does. Otherwise, if it is unset, the handler runs
  /// on the node that received the request, and has no shard.
  std::function<ShardId(const Call&)> select_shard;
  /// Instead of `select_shard`: the handler responds once for each of these shards, and `merge` makes the
  /// response from their bodies. If one fails, so does the request.
  std::function<ShardSet(const Call&)> select_shards;
  std::function<void(const Call&, const std::vector<std::string>& parts)> merge;
};

using Routes = std::vector<Route>;

/// For a route with Scope::domain that reads the domain's home shard.
Route run_on_home_shard(Route route);
Route run_on_account_shard(Route route);
/// For a route with Scope::domains that reads every shard of those domains.
Route run_on_domain_shards(Route route, decltype(Route::merge) merge);

}  // namespace waybill::api
