#include "tests/simulation/simulated_assignment.hpp"

#include <algorithm>

#include <fmt/ranges.h>

namespace waybill::simulation {
namespace {

constexpr Millis session_timeout_ms = 250;

}  // namespace

ShardSet SimulatedAssignment::get_initial_shards(const std::string& name) {
  const auto previous = keepers_.find(name);
  if (previous == keepers_.end() || world_.random_bool(0.2)) return {};
  return previous->second->journal.get_readable_shards();
}

void SimulatedAssignment::add_node(const std::string& name, std::uint64_t incarnation,
                                   SimulatedJournal& journal, std::function<bool()> is_idle) {
  Keeper& keeper = incarnations_.emplace_back(MemberStatus{name, incarnation}, journal, std::move(is_idle));
  keeper.next_plan_index = plans_.size();
  keepers_[name] = &keeper;
  send_status(keeper, false);
}

void SimulatedAssignment::remove_node(const std::string& name) {
  Keeper& keeper = *keepers_.at(name);
  keeper.is_crashed = true;
  world_.schedule_work(keeper.status.is_leaving ? 0 : session_timeout_ms, [this, &keeper] {
    keeper.is_member = false;
    schedule_planning();
  });
}

void SimulatedAssignment::set_leaving(const std::string& name) { send_status(*keepers_.at(name), true); }

void SimulatedAssignment::freeze_node(const std::string& name, Millis duration) {
  Keeper& keeper = *keepers_.at(name);
  const bool was_frozen = keeper.frozen_until >= world_.clock.steady();
  keeper.frozen_until = world_.clock.steady() + duration;
  keeper.journal.delay_notifications(duration);
  if (duration <= session_timeout_ms && !was_frozen) return;
  const auto update_membership = [this, &keeper] {
    keeper.is_member = world_.clock.steady() >= keeper.frozen_until;
    schedule_planning();
  };
  for (const Millis delay : {session_timeout_ms, duration})
    world_.schedule_work(delay, update_membership, &keeper.is_crashed);
}

void SimulatedAssignment::restore_owners(Millis delay) {
  world_.schedule_work(delay, [this] { set_owners(); });
}

void SimulatedAssignment::send_status(Keeper& keeper, bool is_leaving) {
  const ShardSet ready_shards = keeper.journal.get_followed_shards();
  const MemberStatus status{keeper.status.name, keeper.status.incarnation, ready_shards,
                            ready_shards | keeper.copying_shards, is_leaving};
  if (std::exchange(keeper.status, status) == status && keeper.status_arrives_at) return;
  const Millis now = world_.clock.steady();
  keeper.status_arrives_at = std::max(keeper.status_arrives_at, now + world_.random_latency()) + 1;
  world_.schedule_work(keeper.status_arrives_at - now, [this, &keeper, status] {
    keeper.received_status = status;
    schedule_planning();
  });
}

void SimulatedAssignment::schedule_planning() {
  if (!std::exchange(is_planning_scheduled_, true))
    world_.schedule_work(world_.random_latency(), [this] { publish_plan(); });
}

void SimulatedAssignment::publish_plan() {
  is_planning_scheduled_ = false;
  std::vector<MemberStatus> members;
  for (const auto& [name, keeper] : keepers_) {
    if (keeper->is_member && keeper->received_status) members.push_back(*keeper->received_status);
  }
  AssignmentPlan plan = plan_assignment(plans_.back(), members, standby_count_, shard_count_);
  if (plan == plans_.back()) return;
  for (ShardId shard = 0; shard < shard_count_; ++shard) {
    const ShardKeepers& keepers = plan.shards[shard].keepers;
    world_.trace("plan: shard {} has owner {}, standbys {}, catching up {}", shard, keepers.owner,
                 keepers.standbys, keepers.catching_up);
  }
  plans_.push_back(std::move(plan));
  set_owners();
  for (const auto& [name, keeper] : keepers_) {
    world_.schedule_work(
        std::max(world_.random_latency(), keeper->frozen_until - world_.clock.steady()),
        [this, keeper, end_index = plans_.size()] { read_plans(*keeper, end_index); }, &keeper->is_crashed);
  }
  // The real coordinator also plans again when it has read its own plan.
  schedule_planning();
}

void SimulatedAssignment::set_owners() {
  const std::vector<ShardAssignment>& shards = plans_.back().shards;
  for (ShardId shard = 0; shard < shards.size(); ++shard) set_owner_(shard, shards[shard].keepers.owner);
}

void SimulatedAssignment::read_plans(Keeper& keeper, std::size_t end_index) {
  for (; keeper.next_plan_index < end_index; ++keeper.next_plan_index) {
    const AssignmentPlan& plan = plans_[keeper.next_plan_index];
    if (!plan.has_member(keeper.status.name, keeper.status.incarnation)) continue;
    keeper.kept_shards = plan.get_kept_shards(keeper.status.name);
    for (const ShardId shard : list_shards(keeper.journal.get_followed_shards() & ~keeper.kept_shards)) {
      if (world_.bug != PlantedBug::serves_deleted_copy) keeper.journal.remove_copy(shard);
      schedule_deletion(keeper, shard);
    }
  }
  start_copies(keeper);
}

void SimulatedAssignment::start_copies(Keeper& keeper) {
  const ShardSet present_shards = keeper.journal.get_readable_shards() | keeper.copying_shards;
  for (const ShardId shard : list_shards(keeper.kept_shards & ~present_shards)) {
    keeper.copying_shards.set(shard);
    const auto finish_copy = [this, &keeper, shard] {
      keeper.copying_shards.reset(shard);
      if (keeper.kept_shards[shard]) keeper.journal.add_copy(shard);
      send_status(keeper, keeper.status.is_leaving);
    };
    world_.schedule_work(world_.random_below(world_.random_choice({5, 50, 800})), finish_copy,
                         &keeper.is_crashed);
  }
  send_status(keeper, keeper.status.is_leaving);
}

void SimulatedAssignment::schedule_deletion(Keeper& keeper, ShardId shard) {
  const auto delete_copy = [this, &keeper, shard] {
    if (!keeper.is_idle()) return schedule_deletion(keeper, shard);
    keeper.journal.delete_copy(shard);
    start_copies(keeper);
  };
  world_.schedule_work(1 + world_.random_below(100), delete_copy, &keeper.is_crashed);
}

std::string SimulatedAssignment::find_fault() const {
  const AssignmentPlan& plan = plans_.back();
  if (plan.shards.empty()) return "there is no plan";
  for (ShardId shard = 0; shard < shard_count_; ++shard) {
    const ShardAssignment& assignment = plan.shards[shard];
    const ShardKeepers& keepers = assignment.keepers;
    if (keepers.owner.empty() || keepers.owner != assignment.target_owner || !keepers.catching_up.empty())
      return fmt::format("shard {} is still moving", shard);
    if (keepers.standbys.size() != std::min(standby_count_, keepers_.size() - 1))
      return fmt::format("shard {} has {} standbys", shard, keepers.standbys.size());
  }
  std::vector<std::size_t> owned_counts, kept_counts;
  for (const auto& [name, keeper] : keepers_) {
    if (keeper->journal.get_readable_shards() != plan.get_kept_shards(name))
      return fmt::format("node {} stores other shards than the plan assigns to it", name);
    owned_counts.push_back(plan.get_owned_shards(name).count());
    kept_counts.push_back(plan.get_kept_shards(name).count());
  }
  const auto is_balanced = [](const auto& counts) {
    return std::ranges::max(counts) <= std::ranges::min(counts) + 1;
  };
  if (is_balanced(owned_counts) && is_balanced(kept_counts)) return {};
  return fmt::format("the nodes own {} and keep {} shards", owned_counts, kept_counts);
}

}  // namespace waybill::simulation
