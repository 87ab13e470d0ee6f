// Real nodes with a simulated journal, executors and network, checked by all the audits.
#pragma once

#include "actors/node/node.hpp"
#include "tests/simulation/partition_audit.hpp"
#include "tests/simulation/simulated_assignment.hpp"
#include "tests/simulation/simulated_executor.hpp"
#include "tests/simulation/simulated_journal.hpp"

namespace waybill::simulation {

/// The service that every node runs on its local executor.
inline constexpr std::string_view local_service = "command";

struct ClusterOptions {
  /// For each node.
  std::size_t loop_count = 1;
  /// If set, `plan_assignment` assigns the shards. Otherwise every node keeps every shard.
  std::optional<std::size_t> standby_count;
  decltype(Placement::services) partitioned_services;
};

class SimulatedCluster {
 public:
  /// A single node simulates the embedded journal; several nodes simulate Kafka.
  SimulatedCluster(World& world, NodeSettings settings, std::size_t node_count, ShardId shard_count,
                   ClusterOptions options = {});
  ~SimulatedCluster();

  /// Sends `request` to a random node and audits the reply. A lost reply becomes a 503.
  void send_request(Request request, ReplyHandler reply);
  /// Like `send_request`, with no network latency before the node receives it.
  void send_request_now(Request request, ReplyHandler reply);

  /// These four functions do nothing if the node's state does not allow the operation.
  void start(std::size_t node);
  void crash(std::size_t node);
  void shut_down(std::size_t node);
  void freeze(std::size_t node, Millis duration);
  /// The old owner may be notified much later than the new one. For `notification_delay` it does not receive
  /// the new owner's commits either. A planned assignment reverts the move after a random delay.
  void move_shard(ShardId shard, std::size_t node, Millis notification_delay = 0);

  std::size_t node_count() const { return running_.size(); }
  bool are_all_serving() const;
  /// Returns why the planned assignment has not converged to a balanced one, or an empty string.
  std::string find_assignment_fault() const { return assignment_ ? assignment_->find_fault() : ""; }
  History& history() { return history_; }

  std::function<AttemptPlan()> next_plan = [] { return AttemptPlan{}; };

 private:
  struct NodeProcess;

  void forward(NodeProcess& from, ShardId shard, Request request, Loop& loop, ReplyHandler reply);
  void set_owner(ShardId shard, const std::string& name);
  bool are_all_shards_reachable() const;
  void handle_request(NodeProcess* process, std::optional<ShardId> forwarded, Request request,
                      ReplyHandler reply);
  /// Calls `on_lost`, if set, when it drops the reply.
  ReplyHandler add_network_faults(ReplyHandler handler, World::Action on_lost = {});
  void store(const CommitPtr& commit);
  NodeProcess* find_owner(ShardId shard) const;
  void broadcast_members();
  void check_if_idle();

  World& world_;
  NodeSettings settings_;
  const std::size_t loop_count_;
  History history_;
  JournalAudit journal_audit_{world_, history_, settings_};
  EffectAudit effect_audit_{world_, history_, journal_audit_};
  PartitionAudit partition_audit_{world_, history_};
  SimulatedJournal::Store store_;
  std::optional<SimulatedAssignment> assignment_;
  std::uint64_t waiter_count_ = 0;
  /// Includes crashed processes, since scheduled events still point to them.
  std::vector<std::unique_ptr<NodeProcess>> processes_;
  /// Null for a node that is down.
  std::vector<NodeProcess*> running_;
};

}  // namespace waybill::simulation
