// Passes an API request to the nodes that keep its shards, which route and authorize it again.
#pragma once

#include "tools/server/api/routing/call.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {

inline constexpr std::string_view route_call_name = "route";

/// Responds to `call` with the shard's response.
void forward_to_shard(const CallPtr& call, ShardId shard);
/// Passes the bodies to `merge`, in order of shard, or else responds with the first failure.
void forward_to_shards(const CallPtr& call, ShardSet shards, const decltype(Route::merge)& merge);

/// The receiving side: the request in `incoming`, whose argument is a RouteCall. It cannot stream.
http::ExchangePtr make_forwarded_exchange(IncomingShardCallPtr incoming, Loop& loop);

}  // namespace waybill::api
