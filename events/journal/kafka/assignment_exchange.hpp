// Exchanges statuses and plans with the other nodes. The last plan in the assignment topic applies.
#pragma once

#include "events/journal/kafka/assignment_topic.hpp"
#include "events/journal/kafka/kafka_journal.hpp"

namespace waybill::kafka {

/// Only the journal's thread uses it.
class AssignmentExchange {
 public:
  AssignmentExchange(const KafkaJournalOptions& options, ShardId shard_count, std::function<void()> on_ready);

  struct PollResult {
    bool has_new_plan = false;
    /// Another node has written one.
    bool has_foreign_plan = false;
  };
  PollResult poll_records();

  /// Empty until this node has read its own first status, and so every plan from before its start.
  struct OwnShards {
    ShardSet owned, kept;
    /// Empty unless the plan reflects this incarnation's status.
    ShardSet dropped;
  };
  const OwnShards& get_own_shards() const { return own_shards_; }
  /// The shards that other live nodes are still handing over. Empty once the plan is `handover_timeout` old.
  ShardSet get_shards_active_elsewhere() const;
  /// The plan's keepers that are among the live nodes.
  std::vector<ShardKeepers> list_keepers() const;

  void set_nodes(const std::vector<KafkaNode>& nodes);
  /// These two write a record if it has changed, was lost, or must be renewed. Only the coordinator calls
  /// `publish_plan`, and only while its list of nodes is current.
  void publish_status(const MemberStatus& status);
  void publish_plan();

 private:
  using MemberKey = std::pair<std::string, std::uint64_t>;

  struct ReceivedStatus {
    MemberStatus status;
    Time received_at;
  };

  void handle_status(MemberStatus status);
  bool is_self(const std::string& name, std::uint64_t incarnation) const;

  const KafkaNode self_;
  const std::size_t standby_count_;
  const ShardId shard_count_;
  AssignmentTopic topic_;
  std::vector<KafkaNode> nodes_;
  Time nodes_changed_at_;
  std::map<MemberKey, ReceivedStatus> statuses_;
  AssignmentPlan plan_;
  Time plan_received_at_;
  OwnShards own_shards_;
  bool has_read_own_status_ = false;

  MemberStatus sent_status_;
  Time status_due_at_;
  /// The planner's input has changed since it last ran.
  bool needs_planning_ = true;
  bool is_plan_in_flight_ = false;
  Time plan_due_at_;
};

}  // namespace waybill::kafka
