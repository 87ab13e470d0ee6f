#include "tests/events/journal/cluster_node.hpp"

#include "events/entity/entity.hpp"
#include "events/support/buffers.hpp"

namespace waybill::test {

ClusterNode::ClusterNode(KafkaJournalOptions options, bool is_automatic) {
  options.on_membership_changed = [this](const Membership& membership) {
    const std::lock_guard lock(mutex_);
    state_.membership = membership;
  };
  options.on_shard_added = [this, is_automatic](ShardId shard) {
    const std::lock_guard lock(mutex_);
    state_.shards.set(shard);
    if (is_automatic) journal_->set_shard_ready(shard);
  };
  options.on_shard_removed = [this, is_automatic](ShardId shard) {
    const std::lock_guard lock(mutex_);
    state_.shards.reset(shard);
    if (is_automatic) journal_->delete_shard(shard);
  };
  options.on_account_change = [this](std::string_view change) {
    const std::lock_guard lock(mutex_);
    if (!state_.account_changes.empty()) state_.account_changes += ' ';
    state_.account_changes += unpack<schema::Change>(change).entity->name;
  };
  auto journal = open_kafka_journal(options);
  journal_ = journal.get();
  state_.shards = journal->get_initial_shards();
  running_.emplace(std::move(journal), options.self.incarnation);
}

ClusterNode::State ClusterNode::get_state() {
  const std::lock_guard lock(mutex_);
  return state_;
}

ShardSet ClusterNode::get_owned_shards() {
  ShardSet shards;
  for (ShardId shard = 0; shard < journal_->shard_count(); ++shard)
    shards[shard] = running_->shard(shard).term != 0;
  return shards;
}

}  // namespace waybill::test
