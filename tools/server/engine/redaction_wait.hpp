// Waits until a cleanup or an erasure has reached this node's disk.
#pragma once

#include <functional>

#include "tools/server/engine/shard_access.hpp"

namespace waybill {

/// Call it on the loop. Calls `done` there, with true once the shard's Redactions so far are applied, or with
/// false when they have made no progress for a few seconds. The journal applies them in either case.
void wait_for_redactions(const ShardAccess& shards, ShardId shard, std::function<void(bool is_applied)> done);

}  // namespace waybill
