// Implements StateStore with a connection to a shard's views.
#pragma once

#include "events/state_store/state_store.hpp"
#include "projections/runtime/shard_views.hpp"

namespace waybill {

/// A look-up that finds corruption starts a rebuild, and throws.
std::unique_ptr<StateStore> connect_state_store(std::shared_ptr<ShardViews> views, ShardId shard);

}  // namespace waybill
