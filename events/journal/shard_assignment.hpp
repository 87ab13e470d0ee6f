// Decides which nodes own and store each shard. It is pure: the caller distributes statuses and plans.
//
// A plan has a balanced target, and the keepers that apply now. They approach the target as members report
// their copies ready. Safety does not depend on agreement about the plan, because log order fences writers.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "events/commit/ids.hpp"

namespace waybill {

/// The live nodes that store one shard, by name.
struct ShardKeepers {
  /// Empty while it has none.
  std::string owner;
  /// They have caught up, and answer reads.
  std::vector<std::string> standbys;
  /// They are still copying the shard, or building its views.
  std::vector<std::string> catching_up;

  bool contains(const std::string& name) const;
  bool operator==(const ShardKeepers&) const = default;
};

struct MemberStatus {
  std::string name;
  std::uint64_t incarnation = 0;
  /// It has caught up with these shards, and can serve them.
  ShardSet ready_shards;
  /// It has at least a part of these shards.
  ShardSet stored_shards;
  bool is_leaving = false;
  /// It may still append to these shards, so their next owners wait. The planner ignores them.
  ShardSet active_shards = {};

  bool operator==(const MemberStatus&) const = default;
};

struct ShardAssignment {
  ShardKeepers keepers;
  std::string target_owner;
  std::vector<std::string> target_standbys;

  bool operator==(const ShardAssignment&) const = default;
};

struct AssignmentPlan {
  /// The incarnation of each member whose status the plan reflects, by name.
  std::map<std::string, std::uint64_t> members;
  /// By shard. Empty before the first plan.
  std::vector<ShardAssignment> shards;

  /// Only such a plan may make the member delete a shard.
  bool has_member(const std::string& name, std::uint64_t incarnation) const;
  ShardSet get_owned_shards(const std::string& name) const;
  ShardSet get_kept_shards(const std::string& name) const;
  bool operator==(const AssignmentPlan&) const = default;
};

/// `members` are the live nodes, sorted by their distinct names. Call it again after each change to them.
///
/// - The target balances owners, and copies, to within 1. It moves the fewest owners that it can, and given
///   those, makes the fewest new copies.
/// - Only a member that is ready becomes an owner. A ready standby replaces a dead or leaving owner at once.
///   The rebalancing that follows moves only that owner's shards.
/// - A ready copy is dropped only when all of the shard's target copies are ready. A leaving member drops
///   none, so that it can return with its data.
AssignmentPlan plan_assignment(const AssignmentPlan& previous, const std::vector<MemberStatus>& members,
                               std::size_t standby_count, ShardId shard_count);

}  // namespace waybill
