// Stores the accepted commits of the journal topic in DATA/journal.db.
#pragma once

#include "events/journal/kafka/journal_consumer.hpp"

namespace waybill::kafka {

/// Not thread-safe. Unusable after an exception.
class Mirror final : public JournalConsumer {
 public:
  /// Creates a missing topic with `shard_count` partitions, unless that is 0 or `data_directory` already
  /// holds a mirror. `on_ready` is called, on any thread, when `poll_records` has input.
  Mirror(const KafkaSettings& settings, Admin& admin, const std::filesystem::path& data_directory,
         ShardId shard_count, std::function<void()> on_ready = {});

  const JournalIdentity& identity() const { return store_->identity(); }
  /// The shards that `mark_complete` has accepted, and that have not been deleted since.
  ShardSet get_complete_shards() { return store_->read_complete_shards(); }
  /// Ends the copy of `shards`. Throws unless a Trim accounts for every commit that it did not find.
  void mark_complete(ShardSet shards);

  /// The shard is not readable after this call, nor after a crash. `delete_next_slice` does the work.
  void begin_deletion(ShardId shard);
  ShardSet get_deleting_shards() const { return deleting_shards_; }
  /// Does a few milliseconds of work. Returns true if it has completed a shard.
  bool delete_next_slice();

  void maintain_wal() override { store_->maintain_wal(); }
  /// See WriteAheadLog.
  bool is_checkpoint_running() const { return store_->is_checkpoint_running(); }
  /// See RedactionApplier.
  std::optional<std::chrono::milliseconds> apply_redactions(const RedactionLimits& limits) {
    return store_->apply_redactions(limits);
  }

 private:
  void open_store(const KafkaSettings& settings, Admin& admin, const std::filesystem::path& data_directory,
                  ShardId shard_count);
  void store_batch(const Batch& batch) override;

  std::unique_ptr<CommitStore> store_;
  ShardSet deleting_shards_;
};

}  // namespace waybill::kafka
