// Reads the journal topic, and decides which records are commits. A subclass stores them.
//
// The first record with number n is commit n. A later one is a duplicate, or comes from a fenced owner.
// Once a rewrite (rewriter.hpp) has deleted records that the consumer lacks, that rule holds only for the
// commits after those that were copied. So it first reads the copies, and then the partition again.
#pragma once

#include <set>
#include <utility>

#include "events/journal/kafka/admin.hpp"
#include "events/journal/kafka/record_key.hpp"
#include "events/journal/sqlite/commit_store.hpp"

namespace waybill::kafka {

/// Not thread-safe. Unusable after an exception.
class JournalConsumer {
 public:
  struct Partition {
    ShardHead head;
    /// Negative if the head was read out of order, from a copy.
    std::int64_t head_offset = -1;
    /// Every record below this offset has been validated.
    std::int64_t next_offset = 0;
    /// The last commit whose record is not adjacent to that of the previous commit.
    CommitNumber last_nonadjacent_commit = 0;
    /// The records up to this offset may hold bytes that a Redaction has erased or removed.
    std::int64_t obsolete_offset = -1;
    /// Set while only copies are read: the offset at which to begin again afterwards.
    std::optional<std::int64_t> resume_offset;
    bool is_fetching = false;
    bool is_copying = false;
    bool has_found_gap = false;
    /// Fetching starts by reading the head again, to verify that the topic has not been replaced. If there is
    /// no head, or its record was deleted, fetching starts at the partition's oldest record.
    enum class SeekTarget { none, head, oldest } seek_target = SeekTarget::none;
    std::optional<Time> head_missing_since;
  };

  virtual ~JournalConsumer();

  ShardId shard_count() const { return partitions_.size(); }
  ShardSet get_all_shards() const { return make_full_shard_set(shard_count()); }
  const Partition& partition(ShardId shard) const { return partitions_[shard]; }

  /// Receives the number of processed records and the total. May be empty.
  using Progress = std::function<void(std::uint64_t, std::uint64_t)>;

  /// Stores everything that the partitions of `shards` currently hold. Tolerates the gaps of format 1 trims.
  void catch_up(Admin& admin, ShardSet shards, const Progress& progress);
  /// A shard that is being copied tolerates those gaps too, and only `poll_copied_records` reads it.
  void set_copying(ShardId shard, bool is_copying);
  /// Whether every record below `offset` has been validated.
  bool has_reached(ShardId shard, std::int64_t offset) const;
  /// Whether a gap was found since the last call. The Trim that explains it may lie beyond a queried end
  /// offset.
  bool pop_gap_flag(ShardId shard) { return std::exchange(partitions_[shard].has_found_gap, false); }

  void set_fetching(ShardId shard, bool is_enabled);
  /// Validates a batch of fetched records. Returns false if none arrived within `timeout_ms`.
  bool poll_records(int timeout_ms);
  /// The same for a small batch from the shards that are being copied. Does not wait.
  bool poll_copied_records();
  /// Accepts this node's `commit` without fetching it, if `offset` directly follows the last known record.
  void accept_own_commit(const CommitPtr& commit, std::int64_t offset);
  /// Stores the commits accepted since the last call, and returns them in order.
  std::vector<CommitPtr> flush();
  virtual void maintain_wal() {}

 protected:
  struct Batch {
    std::vector<CommitPtr> commits;
    std::vector<OffsetIndexEntry> offset_entries;
    std::set<ShardId> newly_obsolete_shards;
  };

  /// `on_ready` is called, on any thread, when `poll_records` has input. It may be empty.
  JournalConsumer(const KafkaSettings& settings, const std::function<void()>& on_ready);
  void open_topic(ShardId shard_count);
  const std::string& topic_name() const { return topic_name_; }
  /// The partition must not be fetching.
  void set_position(ShardId shard, const ShardHead& head, std::int64_t head_offset,
                    std::int64_t obsolete_offset = -1);
  /// Thread-safe. Ends the current or the next wait in `poll_records`.
  void interrupt_poll() { rd_kafka_queue_yield(queue_.get()); }
  virtual void store_batch(const Batch& batch) = 0;

  /// Throws unless `missing_commit` is 0.
  void require_no_missing_commit(ShardId shard, CommitNumber missing_commit) const;
  CorruptionError make_diverged_topic_error(ShardId shard) const;
  CorruptionError make_partition_count_error(ShardId partitions, ShardId original_partitions) const;

 private:
  void read_until_offsets(ShardSet shards, const Offsets& end_offsets, const Progress& progress);
  bool poll_queue(const Queue& queue, std::size_t bytes_max, int timeout_ms);
  void start_fetching(ShardId shard, Partition::SeekTarget seek_target);
  void on_partition_end(ShardId shard, std::int64_t offset);
  void handle_missing_head(ShardId shard);
  void on_message(const rd_kafka_message_t& message);
  void validate_record(const rd_kafka_message_t& record);
  void handle_copy(const rd_kafka_message_t& record, const RecordKey& key);
  void consume_from(ShardId shard, std::int64_t offset);
  CommitPtr parse_commit(const rd_kafka_message_t& record, CommitNumber number) const;
  /// `offset` is that of the record, unless it is a copy. The commit's own record is at most at `offset_max`.
  void accept_commit(CommitPtr commit, std::int64_t offset, std::int64_t offset_max);
  void mark_obsolete(ShardId shard, std::int64_t offset);

  const std::string topic_name_;
  std::vector<Partition> partitions_;
  Batch batch_;
  bool catching_up_ = false;
  std::uint64_t read_copy_count_ = 0;

  Client consumer_;
  Topic topic_;
  Queue queue_;
  Queue copy_queue_;
};

}  // namespace waybill::kafka
