// Passes the requests for one loop's shards to their actors, or to the nodes that own them.
#pragma once

#include <deque>

#include "actors/node/shard_supervisor.hpp"

namespace waybill {

/// Use it only on its loop.
class ShardRouter {
 public:
  ShardRouter(const NodeContext& context, Loop& loop, const std::deque<ShardSupervisor>& shards);

  /// Waits a few seconds for a shard that is moving.
  void send_request(ShardId shard, Request request, ReplyHandler reply);
  /// Replies with `no_owner_code` instead of waiting.
  void try_request(ShardId shard, Request request, ReplyHandler reply);
  /// Also replies with `no_owner_code` instead of forwarding.
  void send_local_request(ShardId shard, Request request, ReplyHandler reply);

  void retry_deferred();

 private:
  /// A request whose shard is not loaded on this node.
  struct PendingRequest {
    ShardId shard;
    Request request;
    ReplyHandler reply;
    Millis deadline;
  };
  using PendingRequestPtr = std::shared_ptr<PendingRequest>;

  void start_request(ShardId shard, Request request, ReplyHandler reply, Millis timeout_ms);
  void route_request(const PendingRequestPtr& pending);
  void defer_request(const PendingRequestPtr& pending);
  /// For a `shard` that is not loaded: the reply that keeps a node's own attempts running, if they may.
  std::optional<Reply> make_leases_paused_reply(ShardId shard, const Request& request) const;

  const NodeContext& context_;
  Loop& loop_;
  const std::deque<ShardSupervisor>& shards_;
  std::vector<PendingRequestPtr> deferred_;
  std::unique_ptr<Timer> retry_timer_;
};

Reply make_no_owner_reply(ShardId shard, const std::string& last_error = {});

}  // namespace waybill
