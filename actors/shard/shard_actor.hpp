// The CAF actor of one shard, as its node uses it. Each call sends a message.
#pragma once

#include <memory>

#include "actors/shard/state/shard_context.hpp"

namespace waybill {

class Shard;

/// Ignores a FencedError, which is routine.
void log_shard_failure(ShardId shard, const std::exception& error);
/// Freeing a large backlog would stall the other shards of the loop.
void destroy_in_background(const NodeContext& context, std::unique_ptr<Shard> shard);

/// Use it only on the shard's loop.
class ShardHandle {
 public:
  ShardHandle(ShardContext context, std::unique_ptr<Shard> shard);
  ~ShardHandle();

  /// `reply` is called once, even after `stop`, unless the actor system ends first.
  void send_request(Request request, ReplyHandler reply);
  void notify_stored(CommitPtr commit);
  void confirm_ownership(std::uint64_t check_id);
  void process_pending_work();
  void set_members(std::vector<Member> members);
  void update_service(std::string domain, std::string name);
  void drain();
  /// Ends the waiting claims, and calls `done` once no request is pending.
  void finish_requests(std::function<void()> done);
  /// The actor fails its pending requests, and ends.
  void stop(std::string reason);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill
