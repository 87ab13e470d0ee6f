#include "events/journal/shard_assignment.hpp"

#include <algorithm>

#include "events/journal/balanced_matching.hpp"

namespace waybill {
namespace {

/// Each exceeds any sum of the next.
constexpr std::int64_t major_cost = 1LL << 40, minor_cost = 1LL << 20;

class AssignmentPlanner {
 public:
  AssignmentPlanner(AssignmentPlan previous, std::vector<MemberStatus> members, ShardId shard_count)
      : previous_(std::move(previous)), members_(std::move(members)), shard_count_(shard_count) {
    previous_.shards.resize(shard_count);
    plan_.shards.resize(shard_count);
    for (MemberStatus& member : members_) {
      plan_.members[member.name] = member.incarnation;
      if (!member.is_leaving) candidates_.push_back(&member);
      if (!previous_.has_member(member.name, member.incarnation)) continue;
      const ShardSet kept_shards = previous_.get_kept_shards(member.name);
      dropping_shards_[member.name] = member.ready_shards & ~kept_shards;
      member.ready_shards &= kept_shards;
      member.stored_shards &= kept_shards;
    }
  }

  AssignmentPlan make_plan(std::size_t standby_count) && {
    if (!candidates_.empty()) {
      select_target_standbys(select_target_owners(), std::min(standby_count, candidates_.size() - 1));
    }
    for (ShardId shard = 0; shard < shard_count_; ++shard) {
      select_owner(shard);
      select_other_keepers(shard);
    }
    return std::move(plan_);
  }

 private:
  static std::int64_t get_copy_cost(const MemberStatus& member, ShardId shard) {
    return member.ready_shards[shard] ? 0 : member.stored_shards[shard] ? 1 : 3;
  }

  static bool is_target(const ShardAssignment& assignment, const std::string& name) {
    return assignment.target_owner == name || std::ranges::contains(assignment.target_standbys, name);
  }

  /// Returns each shard's index into `candidates_`.
  std::vector<std::size_t> select_target_owners() {
    MatchingCosts costs(shard_count_);
    for (ShardId shard = 0; shard < shard_count_; ++shard) {
      const ShardAssignment& previous = previous_.shards[shard];
      const bool has_owner = std::ranges::any_of(candidates_, [&](const MemberStatus* member) {
        return member->name == previous.keepers.owner && member->ready_shards[shard];
      });
      for (const MemberStatus* member : candidates_) {
        // A shard that has lost its owner moves anyway, so a failure moves no other shard.
        const bool is_move = has_owner && member->name != previous.keepers.owner;
        costs[shard].emplace_back(is_move * major_cost +
                                  (member->name != previous.target_owner) * minor_cost +
                                  get_copy_cost(*member, shard));
      }
    }
    std::vector<std::size_t> owners;
    for (const auto& nodes : match_balanced(costs, 1, std::vector<std::size_t>(candidates_.size()))) {
      plan_.shards[owners.size()].target_owner = candidates_[nodes.front()]->name;
      owners.push_back(nodes.front());
    }
    return owners;
  }

  void select_target_standbys(const std::vector<std::size_t>& owners, std::size_t standby_count) {
    if (standby_count == 0) return;
    const std::size_t node_count = candidates_.size();
    std::vector<std::size_t> loads(node_count);
    MatchingCosts costs(shard_count_, MatchingCosts::value_type(node_count));
    for (ShardId shard = 0; shard < shard_count_; ++shard) {
      // One owner's shards prefer different standbys, so that its failure leaves the others balanced.
      const std::size_t preferred =
          (owners[shard] + 1 + loads[owners[shard]]++ % (node_count - 1)) % node_count;
      for (std::size_t node = 0; node < node_count; ++node) {
        if (node == owners[shard]) continue;
        const MemberStatus& member = *candidates_[node];
        costs[shard][node] = get_copy_cost(member, shard) * major_cost +
                             !is_target(previous_.shards[shard], member.name) * minor_cost +
                             (node != preferred);
      }
    }
    const auto standbys = match_balanced(costs, standby_count, loads);
    for (ShardId shard = 0; shard < shard_count_; ++shard) {
      for (const std::size_t node : standbys[shard])
        plan_.shards[shard].target_standbys.push_back(candidates_[node]->name);
    }
  }

  void select_owner(ShardId shard) {
    ShardAssignment& assignment = plan_.shards[shard];
    const auto get_rank = [&](const MemberStatus& member) {
      return std::tuple(
          !member.ready_shards[shard], member.is_leaving, member.name != assignment.target_owner,
          member.name != previous_.shards[shard].keepers.owner, plan_.get_owned_shards(member.name).count());
    };
    const auto best = std::ranges::min_element(members_, {}, get_rank);
    if (best != members_.end() && best->ready_shards[shard]) assignment.keepers.owner = best->name;
  }

  void select_other_keepers(ShardId shard) {
    ShardAssignment& assignment = plan_.shards[shard];
    ShardKeepers& keepers = assignment.keepers;
    const bool is_target_ready = std::ranges::all_of(members_, [&](const MemberStatus& member) {
      return member.ready_shards[shard] || !is_target(assignment, member.name);
    });
    for (const MemberStatus& member : members_) {
      if (member.name == keepers.owner || dropping_shards_[member.name][shard]) continue;
      const bool is_ready = member.ready_shards[shard];
      const bool is_needed = is_ready ? !is_target_ready : keepers.owner.empty();
      const bool is_retained = (is_ready || member.stored_shards[shard]) && (is_needed || member.is_leaving);
      if (is_retained || is_target(assignment, member.name))
        (is_ready ? keepers.standbys : keepers.catching_up).push_back(member.name);
    }
  }

  AssignmentPlan previous_;
  std::vector<MemberStatus> members_;
  const ShardId shard_count_;
  /// The members that are not leaving.
  std::vector<const MemberStatus*> candidates_;
  /// The shards that a member still reports as ready although a plan has dropped them. It is assigned them
  /// again only after its status has changed, because until then a later plan would trust that report.
  std::map<std::string, ShardSet> dropping_shards_;
  AssignmentPlan plan_;
};

}  // namespace

bool ShardKeepers::contains(const std::string& name) const {
  return owner == name || std::ranges::contains(standbys, name) || std::ranges::contains(catching_up, name);
}

bool AssignmentPlan::has_member(const std::string& name, std::uint64_t incarnation) const {
  const auto member = members.find(name);
  return member != members.end() && member->second == incarnation;
}

ShardSet AssignmentPlan::get_owned_shards(const std::string& name) const {
  ShardSet owned_shards;
  for (ShardId shard = 0; shard < shards.size(); ++shard)
    owned_shards[shard] = shards[shard].keepers.owner == name;
  return owned_shards;
}

ShardSet AssignmentPlan::get_kept_shards(const std::string& name) const {
  ShardSet kept_shards;
  for (ShardId shard = 0; shard < shards.size(); ++shard)
    kept_shards[shard] = shards[shard].keepers.contains(name);
  return kept_shards;
}

AssignmentPlan plan_assignment(const AssignmentPlan& previous, const std::vector<MemberStatus>& members,
                               std::size_t standby_count, ShardId shard_count) {
  return AssignmentPlanner(previous, members, shard_count).make_plan(standby_count);
}

}  // namespace waybill
