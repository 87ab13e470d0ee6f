// One shard's part of a bulk operation, one slice at a time.
#pragma once

#include "tools/server/engine/bulk_operation.hpp"

namespace waybill {

/// This node keeps `shard`. Thread-safe. Calls `done` on the main loop.
void run_shard_operation(const ShardAccess& shards, ShardId shard, BulkRequest request,
                         std::function<void(const BulkResult&)> done);

}  // namespace waybill
