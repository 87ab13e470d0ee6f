// The side of the event stream that keeps a shard: it answers each poll with the next matching events.
#pragma once

#include "tools/server/api/routes.hpp"

namespace waybill::api {

/// Takes an OpenEvents.
inline constexpr std::string_view open_events_query = "open_events";
/// Takes a ReadEvents, and waits a few seconds for an event.
inline constexpr std::string_view read_events_call = "read_events";

[[nodiscard]] CommitListener add_event_feed(const ShardAccess& shards);

}  // namespace waybill::api
