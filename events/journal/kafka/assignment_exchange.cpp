#include "events/journal/kafka/assignment_exchange.hpp"

#include <algorithm>

#include "events/journal/kafka/topics.hpp"

namespace waybill::kafka {
namespace {

/// A record that has not been read back by then is written again.
constexpr std::chrono::seconds read_back_timeout{2};
constexpr auto record_renewal_interval = assignment_retention / 6;
/// A node writes its status before it joins, but the coordinator may see the join first.
constexpr std::chrono::seconds first_status_timeout{2};
/// Longer than the previous owner's timeout for its pending requests.
constexpr std::chrono::seconds handover_timeout{5};

}  // namespace

AssignmentExchange::AssignmentExchange(const KafkaJournalOptions& options, ShardId shard_count,
                                       std::function<void()> on_ready)
    : self_(options.self),
      standby_count_(options.standby_count),
      shard_count_(shard_count),
      topic_(options.kafka, shard_count, std::move(on_ready)) {}

bool AssignmentExchange::is_self(const std::string& name, std::uint64_t incarnation) const {
  return name == self_.name && incarnation == self_.incarnation;
}

AssignmentExchange::PollResult AssignmentExchange::poll_records() {
  PollResult result;
  const bool had_read_own_status = has_read_own_status_;
  for (AssignmentRecord& record : topic_.poll_records()) {
    needs_planning_ = true;
    if (auto* status = std::get_if<MemberStatus>(&record)) {
      handle_status(std::move(*status));
      continue;
    }
    auto& [author_name, author_incarnation, plan] = std::get<PlanRecord>(record);
    plan_ = std::move(plan);
    plan_received_at_ = now();
    result.has_new_plan = true;
    if (is_self(author_name, author_incarnation)) {
      is_plan_in_flight_ = false;
      plan_due_at_ = now() + record_renewal_interval;
    } else {
      result.has_foreign_plan = true;
    }
  }
  result.has_new_plan = has_read_own_status_ && (result.has_new_plan || !had_read_own_status);
  if (!result.has_new_plan) return result;
  own_shards_ = {plan_.get_owned_shards(self_.name), plan_.get_kept_shards(self_.name)};
  if (plan_.has_member(self_.name, self_.incarnation)) own_shards_.dropped = ~own_shards_.kept;
  return result;
}

void AssignmentExchange::handle_status(MemberStatus status) {
  has_read_own_status_ |= is_self(status.name, status.incarnation);
  if (status == sent_status_) status_due_at_ = now() + record_renewal_interval;
  const MemberKey key{status.name, status.incarnation};
  statuses_[key] = {std::move(status), now()};
}

ShardSet AssignmentExchange::get_shards_active_elsewhere() const {
  ShardSet shards;
  if (now() >= plan_received_at_ + handover_timeout) return shards;
  for (const KafkaNode& node : nodes_) {
    const auto received = statuses_.find({node.name, node.incarnation});
    if (node.name != self_.name && received != statuses_.end())
      shards |= received->second.status.active_shards;
  }
  return shards;
}

std::vector<ShardKeepers> AssignmentExchange::list_keepers() const {
  std::vector<ShardKeepers> all_keepers(shard_count_);
  if (!has_read_own_status_) return all_keepers;
  const auto is_dead = [&](const std::string& name) {
    return !std::ranges::contains(nodes_, name, &KafkaNode::name);
  };
  for (ShardId shard = 0; shard < plan_.shards.size(); ++shard) {
    ShardKeepers& keepers = all_keepers[shard] = plan_.shards[shard].keepers;
    if (is_dead(keepers.owner)) keepers.owner.clear();
    std::erase_if(keepers.standbys, is_dead);
    std::erase_if(keepers.catching_up, is_dead);
  }
  return all_keepers;
}

void AssignmentExchange::set_nodes(const std::vector<KafkaNode>& nodes) {
  if (nodes == nodes_) return;
  nodes_ = nodes;
  nodes_changed_at_ = status_due_at_ = now();
  needs_planning_ = true;
  std::erase_if(statuses_, [&](const auto& entry) {
    const auto& [status, received_at] = entry.second;
    return now() > received_at + assignment_retention &&
           !std::ranges::contains(nodes_, status.incarnation, &KafkaNode::incarnation);
  });
}

void AssignmentExchange::publish_status(const MemberStatus& status) {
  if (status == sent_status_ && now() < status_due_at_) return;
  sent_status_ = status;
  status_due_at_ = now() + read_back_timeout;
  topic_.write_record(status);
}

void AssignmentExchange::publish_plan() {
  const bool is_due = now() >= plan_due_at_;
  if (!has_read_own_status_ || (!is_due && (is_plan_in_flight_ || !needs_planning_))) return;
  std::vector<MemberStatus> members;
  for (const KafkaNode& node : nodes_) {
    const auto received = statuses_.find({node.name, node.incarnation});
    if (received != statuses_.end()) members.push_back(received->second.status);
  }
  if (members.size() < nodes_.size() && now() < nodes_changed_at_ + first_status_timeout) return;
  needs_planning_ = false;
  AssignmentPlan plan = plan_assignment(plan_, members, standby_count_, shard_count_);
  if (plan == plan_ && !is_due) return;
  is_plan_in_flight_ = true;
  plan_due_at_ = now() + read_back_timeout;
  topic_.write_record(PlanRecord{self_.name, self_.incarnation, std::move(plan)});
}

}  // namespace waybill::kafka
