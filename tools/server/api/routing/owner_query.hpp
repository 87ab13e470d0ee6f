// Asks a shard's owner for state that only its memory has, for a response that is still useful without it.
#pragma once

#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

/// Thread-safe. Calls `on_reply` inside `run_guarded` on the call's loop. The reply has a `problem` if the
/// shard has no owner now, or if the owner does not answer promptly.
void query_shard_owner(const Call& call, ShardId shard, Request request,
                       std::function<void(Reply&)> on_reply);

}  // namespace waybill::api
