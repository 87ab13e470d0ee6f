// Finds end offsets of a replicated journal that a deposed broker cannot make stale.
//
// A deposed leader cannot acknowledge an acks=all record, so a barrier record's offset is a true end of its
// partition. Records between commits cannot be deleted, so a reader reuses a journal barrier until a commit
// follows it. It detects that through PREFIX.barriers, a topic with a short retention:
//
// - Before a writer acknowledges a commit that is the first of its term, or is not adjacent to the previous
//   commit, it writes an invalidation for the shard to that topic.
// - For each batch of reads, a reader writes one barrier to that topic and consumes up to it. It then
//   writes a journal barrier to each invalidated shard.
//
// So each node adds at most one journal barrier per commit, and none while the journal is idle.
#pragma once

#include <optional>

#include "events/journal/kafka/shard_ownership.hpp"

namespace waybill::kafka {

/// Writes records without a value. Not thread-safe. Every call blocks, and throws on failure.
class BarrierProducer {
 public:
  BarrierProducer(const KafkaSettings& settings, const std::string& topic);

  /// Writes a barrier to each of `partitions`, and returns the offsets by partition.
  std::map<int, std::int64_t> write_barriers(ShardSet partitions);
  /// For the barrier topic.
  void write_invalidation(ShardSet shards);

 private:
  std::map<int, std::int64_t> write_records(ShardSet partitions, std::string_view key);

  Client client_;
  Topic topic_;
  Queue reports_;
  /// Distinguishes the current call's delivery reports from late reports of a failed call.
  std::uintptr_t call_id_ = 0;
};

/// Not thread-safe.
class BarrierReader {
 public:
  BarrierReader(const KafkaSettings& settings, ShardId shard_count);
  ~BarrierReader() { stop_consuming(); }

  /// Every commit of `shards` that was acknowledged before the call is below these offsets. Blocks; throws if
  /// it fails.
  Offsets find_end_offsets(ShardSet shards);

 private:
  /// False if an invalidation up to `barrier_offset` may have been missed.
  bool consume_invalidations(std::int64_t barrier_offset);
  void stop_consuming();

  BarrierProducer barrier_producer_;
  BarrierProducer journal_producer_;
  Client consumer_;
  Topic topic_;
  /// In the barrier topic. Unset while it is not being consumed.
  std::optional<std::int64_t> next_offset_;
  Offsets end_offsets_;
  ShardSet valid_shards_;
};

}  // namespace waybill::kafka
