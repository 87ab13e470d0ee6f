// The dependencies of a shard, for one term of ownership.
#pragma once

#include "actors/node_context.hpp"
#include "actors/settings.hpp"

namespace waybill {

struct StopRequest {
  TaskId task = 0;
  std::uint64_t token = 0;
  StopReason reason = StopReason::interrupt;
};

struct ShardContext {
  ShardId id = 0;
  std::uint64_t term = 0;
  ShardHead head;
  const NodeSettings& settings;
  const NodeContext& node;
  /// These two reach the node's local executors.
  std::function<void(std::vector<Assignment>)> deliver;
  std::function<void(const StopRequest&)> stop;
  /// The shard's memory is no longer valid, and it has stopped.
  std::function<void(const std::string& reason)> on_failure;
  /// Writes no commit. `Shard::confirm_ownership(check_id)` follows only if no other node had acknowledged a
  /// commit to the shard before this call.
  std::function<void(std::uint64_t check_id)> check_ownership;
  /// To any shard, on any node. The handler may run after this shard has stopped.
  std::function<void(ShardId, Request, ReplyHandler)> send_request;
  /// The services of the configuration file, which can be reloaded.
  std::function<ServiceMapPtr()> get_services;
};

/// Read once for each message, so that everything in a step has the same time.
struct ShardTime {
  Timestamp now = 0;
  Millis steady = 0;
};

/// The lease of an attempt that one of the node's local executors runs.
inline constexpr Millis local_lease_ms = 30'000;

}  // namespace waybill
