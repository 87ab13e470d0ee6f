// Copies, announces and deletes this node's shards, so that it stores those that the plan assigns to it.
#pragma once

#include "events/journal/kafka/kafka_journal.hpp"
#include "events/journal/kafka/mirror.hpp"

namespace waybill::kafka {

/// Only the journal's thread uses it. No call blocks.
class LocalShards {
 public:
  /// The mirror's complete shards are ready. They must catch up before the node starts.
  LocalShards(Mirror& mirror, const KafkaJournalOptions& options);

  /// The initial and the added shards that have not been removed.
  ShardSet get_readable_shards() const { return readable_; }
  ShardSet get_ready_shards() const { return servable_ & ~behind_; }
  ShardSet get_stored_shards() const;
  bool is_copying() const { return copying_.any(); }

  void add_shards(ShardSet shards);
  /// The node must have no term in `shards`.
  void remove_shards(ShardSet shards);
  /// See ClusterJournal.
  void set_shard_ready(ShardId shard) { servable_[shard] = readable_[shard]; }
  void delete_shard(ShardId shard);
  /// For a disconnected node: no shard is ready until it has caught up again.
  void mark_behind();

  /// Returns the shards that need their partition's end offset to catch up, and marks them as requested.
  ShardSet begin_end_offset_requests();
  /// `end_offsets` is empty if the query failed.
  void handle_end_offsets(ShardSet shards, const Offsets& end_offsets);
  /// Call it after the listener has received the mirror's flushed commits.
  void complete_catch_ups();

 private:
  /// One pass up to an end offset.
  struct CatchUpRound {
    /// Unset until the end offset is requested.
    std::optional<Time> started_at;
    std::optional<std::int64_t> end_offset;
    Time retry_at;
  };

  Mirror& mirror_;
  const KafkaJournalOptions& options_;
  ShardSet copying_;
  ShardSet readable_;
  /// A subset of `readable_`.
  ShardSet servable_;
  /// They await `delete_shard`.
  ShardSet removed_;
  /// These have a round.
  ShardSet behind_;
  std::vector<CatchUpRound> rounds_;
};

}  // namespace waybill::kafka
