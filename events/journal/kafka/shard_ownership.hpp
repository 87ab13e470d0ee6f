// Acquires the shards assigned to this node, and appends to them until another node's commit fences it.
#pragma once

#include <bitset>
#include <deque>
#include <map>
#include <optional>

#include "events/journal/journal.hpp"
#include "events/journal/kafka/mirror.hpp"

namespace waybill::kafka {

/// Only the journal's thread uses it.
class ShardOwnership {
 public:
  /// `on_ready` is called, on any thread, when delivery reports are available. With `has_barriers`, owned
  /// partitions are fetched too, because restarting a fetch for each barrier is slow.
  ShardOwnership(const KafkaSettings& settings, Mirror& mirror, std::function<void()> on_ready,
                 bool has_barriers);

  void start(JournalListener& listener) { listener_ = &listener; }

  void set_assignment(ShardSet shards) { assignment_ = shards; }
  void revoke_all(const std::string& reason);
  ShardSet assignment() const { return assignment_; }
  ShardSet get_shards_with_term() const;
  /// Returns the term of each shard that has left the assignment since the last call. The term lasts until
  /// `complete_handover`, or a timeout.
  std::map<ShardId, std::uint64_t> begin_handovers();
  void complete_handover(ShardId id, std::uint64_t term);
  /// Returns the shards that need their partition's end offset to start a term, and marks them as requested.
  ShardSet begin_end_offset_requests();
  /// `end_offsets` is empty if the query failed.
  void handle_end_offsets(ShardSet requesting_shards, const Offsets& end_offsets);
  /// Makes the mirror read at least up to `end_offsets`, including the partitions that it is not fetching.
  void extend_read_targets(const Offsets& end_offsets);

  void append(std::uint64_t term, CommitPtr commit);
  bool is_appending() const;

  /// Call it before `Mirror::poll_records`.
  void poll_delivery_reports();
  /// The shards of this node's own `commits` that may follow a barrier that is still valid; see barriers.hpp.
  ShardSet get_shards_to_invalidate(const std::vector<CommitPtr>& commits) const;
  /// Ends the terms of `shards`, so that their pending commits are not acknowledged.
  void revoke_shards(ShardSet shards, const std::string& reason);
  /// Notifies the listener of a commit that the mirror has stored.
  void notify_stored(const CommitPtr& commit);
  /// Starts and ends terms, and selects which of `readable_shards` to fetch. They include `fetched_shards`.
  /// Call it after `notify_stored`.
  void reconcile_ownership(ShardSet readable_shards, ShardSet fetched_shards);

 private:
  struct Shard {
    bool is_term_over() const { return term_ends_at && now() >= *term_ends_at; }

    /// 0 between terms.
    std::uint64_t term = 0;
    bool has_committed = false;
    /// After this time, the term ends as soon as no commit is in flight. Set by a handover.
    std::optional<Time> term_ends_at;
    CommitPtr in_flight;
    /// Each is sent once its predecessor has been accepted.
    std::deque<CommitPtr> queued;
    /// Identifies the record whose delivery report is pending, or is 0.
    std::uintptr_t delivery_id = 0;

    std::int64_t read_target = 0;
    enum class EndOffsetState { unknown, requested, known } end_offset_state = EndOffsetState::unknown;
    Time retry_at;
  };

  struct Producer {
    Producer(const KafkaSettings& settings, std::function<void()> on_ready);
    Client client;
    Topic topic;
    Queue reports;
  };

  void send_next(ShardId id);
  void on_delivery_report(const rd_kafka_message_t& report);
  void revoke(ShardId shard, const std::string& reason, std::chrono::milliseconds backoff = {});

  const KafkaSettings settings_;
  Mirror& mirror_;
  const std::function<void()> on_ready_;
  const bool has_barriers_;
  JournalListener* listener_ = nullptr;
  std::optional<Producer> producer_;

  std::vector<Shard> shards_;
  ShardSet assignment_;
  std::uint64_t last_term_ = 0;
  std::uintptr_t last_delivery_id_ = 0;
};

}  // namespace waybill::kafka
