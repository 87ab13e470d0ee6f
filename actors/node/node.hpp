// One server's shards and executors, spread over its loops.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "actors/node_context.hpp"
#include "actors/settings.hpp"

namespace waybill {

/// Thread-safe once `start` has been called. A reply handler runs on the caller's loop. Its constructor's
/// arguments outlive it.
class Node {
 public:
  Node(NodeSettings settings, NodeContext context);
  ~Node();

  /// Registers `executor` for the jobs of a service, `concurrency` at a time. If the service has a command,
  /// its current settings give the concurrency instead. Call it before `start`, or on the main loop.
  void run_service(const std::string& service, std::uint32_t concurrency, Executor& executor);
  /// Starts the journal. Calls `ready` on the main loop once every shard has an owner, and has aborted the
  /// attempts of this node's earlier incarnations. A read-only node starts nothing, and is ready at once.
  void start(std::function<void()> ready);
  /// Starts no more attempts, and ends waiting claims. Calls `done` on the main loop when the local attempts
  /// have ended or, after the grace period, been aborted. Requests are still answered meanwhile.
  void drain(std::function<void()> done);
  /// See ShardSupervisor. `done` runs on the shard's loop.
  void begin_handover(ShardId shard, std::function<void()> done);

  /// Sends the request to the shards that its domain's placement selects, on any node. The tasks of a Reports
  /// or an Act must share a shard.
  void send_request(Request request, ReplyHandler reply);
  /// Waits a few seconds for a shard that is moving.
  void send_request(ShardId shard, Request request, ReplyHandler reply);
  /// Replies with `no_owner_code` instead of waiting.
  void try_request(ShardId shard, Request request, ReplyHandler reply);
  /// For a request that a peer has forwarded: replies with `no_owner_code` unless the shard is local.
  void send_local_request(ShardId shard, Request request, ReplyHandler reply);

  /// The live nodes, this one included. Schedules' targets are resolved against them.
  void set_members(const std::vector<Member>& members);
  /// Call it after a domain has been created.
  void update_placements();
  /// Call it after the stored service has changed.
  void update_service(const std::string& domain, const std::string& name);
  /// Replaces the services of the configuration file. Running attempts continue.
  void set_services(ServiceMapPtr services);
  ServiceMapPtr get_services() const;
  /// Makes the shards check their deadlines now, after a test has advanced the clock.
  void check_deadlines();

  const NodeSettings& settings() const;
  /// The main loop if the calling thread is none.
  Loop& get_current_loop() const;
  /// Whether it is ready and not draining.
  bool is_serving() const;
  /// Whether the shard is loaded on this node.
  bool owns_shard(ShardId shard) const;
  std::vector<ShardId> list_owned_shards() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill
