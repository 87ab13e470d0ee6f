// Assigns shards with the real planner. Statuses, plans, copies and deletions all take time.
#pragma once

#include <deque>

#include "events/journal/shard_assignment.hpp"
#include "tests/simulation/simulated_journal.hpp"

namespace waybill::simulation {

class SimulatedAssignment {
 public:
  /// `name` is empty if the shard has no owner.
  using OwnerSetter = std::function<void(ShardId shard, const std::string& name)>;

  SimulatedAssignment(World& world, ShardId shard_count, std::size_t standby_count, OwnerSetter set_owner)
      : world_(world),
        shard_count_(shard_count),
        standby_count_(standby_count),
        set_owner_(std::move(set_owner)) {}

  /// Returns the copies that the node's last incarnation left, unless its data directory is lost.
  ShardSet get_initial_shards(const std::string& name);
  /// A dropped copy is deleted only while `is_idle` returns true, which lets the node unload it first.
  void add_node(const std::string& name, std::uint64_t incarnation, SimulatedJournal& journal,
                std::function<bool()> is_idle);
  /// The planner learns of it after the session timeout, or at once if the node was leaving.
  void remove_node(const std::string& name);
  void set_leaving(const std::string& name);
  /// If `duration` exceeds the session timeout, the node is not a member until it resumes.
  void freeze_node(const std::string& name, Millis duration);
  /// Sets each shard's planned owner again after `delay`.
  void restore_owners(Millis delay);

  /// Returns why the assignment has not converged to a balanced one, or an empty string.
  std::string find_fault() const;

 private:
  /// One incarnation of a node.
  struct Keeper {
    /// The latest that the node has sent.
    MemberStatus status;
    SimulatedJournal& journal;
    std::function<bool()> is_idle;
    /// The latest that the planner has received.
    std::optional<MemberStatus> received_status;
    /// Statuses arrive in order.
    Millis status_arrives_at = 0;
    Millis frozen_until = 0;
    std::size_t next_plan_index = 0;
    ShardSet kept_shards, copying_shards;
    bool is_crashed = false, is_member = true;
  };

  void send_status(Keeper& keeper, bool is_leaving);
  void schedule_planning();
  void publish_plan();
  void set_owners();
  void read_plans(Keeper& keeper, std::size_t end_index);
  void start_copies(Keeper& keeper);
  void schedule_deletion(Keeper& keeper, ShardId shard);

  World& world_;
  const ShardId shard_count_;
  const std::size_t standby_count_;
  const OwnerSetter set_owner_;
  /// Includes crashed incarnations, since scheduled events still point to them.
  std::deque<Keeper> incarnations_;
  /// The latest incarnation of each node, by name.
  std::map<std::string, Keeper*> keepers_;
  std::vector<AssignmentPlan> plans_{1};
  bool is_planning_scheduled_ = false;
};

}  // namespace waybill::simulation
