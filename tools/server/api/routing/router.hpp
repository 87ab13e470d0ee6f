// Dispatches each request to its route.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "tools/server/api/routing/authorizer.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {

/// Thread-safe. Create it before the engine runs, because it adds a handler to ShardCalls.
class Router {
 public:
  Router(const ShardAccess& shards, Routes routes, std::string administrator_token);

  /// Until this is called, only the routes that need no token are served.
  void open() { is_open_ = true; }
  void handle(http::ExchangePtr exchange);

 private:
  /// A route's path, split at its placeholder if it has one.
  struct Pattern {
    std::shared_ptr<const Route> route;
    std::string_view prefix, placeholder, suffix;

    /// The placeholder's text if the path matches.
    std::optional<std::string_view> match(std::string_view path) const;
  };

  void dispatch(const CallPtr& call) const;
  http::Response make_no_route_response(std::string_view method, std::string_view path) const;
  void invoke_route(const CallPtr& call) const;
  /// Runs the handler on the nodes that keep the route's shards.
  void place_call(const CallPtr& call) const;
  void run_handler(const CallPtr& call) const;
  void handle_forwarded_call(const IncomingShardCallPtr& incoming) const;

  const ShardAccess shards_;
  /// Those without a placeholder first.
  std::vector<Pattern> patterns_;
  Authorizer authorizer_;
  std::atomic<bool> is_open_ = false;
};

/// The handler for the time of journal replay, before the engine exists.
void respond_while_starting(const http::ExchangePtr& exchange);

}  // namespace waybill::api
