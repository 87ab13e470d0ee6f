// A started Kafka journal, with a record of its cluster callbacks.
#pragma once

#include <optional>

#include "events/journal/kafka/kafka_journal.hpp"
#include "tests/events/journal/running_journal.hpp"

namespace waybill::test {

class ClusterNode {
 public:
  struct State {
    Membership membership;
    /// The initial and the added shards that have not been removed.
    ShardSet shards;
    /// The names of the changed entities, joined by spaces.
    std::string account_changes;
  };

  /// Unless `is_automatic`, the test calls `set_shard_ready` and `delete_shard`.
  explicit ClusterNode(KafkaJournalOptions options, bool is_automatic = true);

  RunningJournal* operator->() { return &*running_; }
  ClusterJournal& journal() { return *journal_; }
  State get_state();
  ShardSet get_owned_shards();

 private:
  std::mutex mutex_;
  State state_;
  ClusterJournal* journal_ = nullptr;
  std::optional<RunningJournal> running_;
};

}  // namespace waybill::test
