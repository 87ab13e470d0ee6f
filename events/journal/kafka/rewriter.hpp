// Takes erased and removed bytes out of the journal topic.
//
// Kafka deletes only the start of a partition. So a shard's owner appends a copy of every commit, as its
// mirror has it after the redactions, and then deletes all records before the copies. Copies are repeatable,
// so the next owner simply starts again.
#pragma once

#include <filesystem>
#include <mutex>
#include <thread>

#include "events/journal/journal.hpp"
#include "events/journal/kafka/admin.hpp"
#include "events/journal/kafka/shard_ownership.hpp"
#include "events/support/mailbox.hpp"

namespace waybill::kafka {

/// Thread-safe. It runs on its own thread, and pauses so that it is busy for at most a tenth of the time.
class Rewriter {
 public:
  Rewriter(KafkaSettings settings, Admin& admin, std::filesystem::path data_directory);
  ~Rewriter();

  /// Call it on the journal's thread, whenever the mirror has been flushed.
  void update(const Mirror& mirror, ShardSet owned_shards);
  /// The shard whose copies the mirror must read, although this node owns it.
  ShardSet get_active_shards() const { return active_shards_; }

  /// How long a rewrite that is required now may take to complete, with its wait for earlier ones.
  Millis compute_time_limit() const;

 private:
  struct ShardProgress {
    CommitNumber head = 0;
    std::int64_t next_offset = 0;
    std::int64_t obsolete_offset = -1;
    bool is_owned = false;
  };

  void run();
  bool needs_rewrite(ShardId shard);
  void rewrite(ShardId shard);
  ShardProgress get_progress(ShardId shard) const;
  bool is_cancelled(ShardId shard) const;
  void wait_until(ShardId shard, const std::function<bool()>& condition);

  const KafkaSettings settings_;
  Admin& admin_;
  const std::filesystem::path data_directory_;
  mutable std::mutex mutex_;
  std::array<ShardProgress, shard_count_max> progress_;
  std::atomic<ShardSet> active_shards_;
  /// Each partition's first offset, or a lower one. Only the rewriter's thread uses it.
  std::array<std::int64_t, shard_count_max> start_offsets_{};
  Time start_offsets_expiry_;
  Mailbox<int> signal_;
  std::thread thread_;
};

}  // namespace waybill::kafka
