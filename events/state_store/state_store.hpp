// The actors' read interface to the projections: the journal, folded up to some commit.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "events/commit/commit.hpp"
#include "events/entity/entity.hpp"
#include "events/task/keys.hpp"
#include "events/task/state.hpp"

namespace waybill {

/// Identifies a dispatch queue. One of `service` and `partner` is set.
struct QueueKey {
  std::string domain;
  std::string service;
  std::string partner;
};

/// One of the `tracking_keys` of a task's latest event.
struct AcknowledgementEntry {
  std::uint64_t key = 0;
  TaskId task = 0;

  auto operator<=>(const AcknowledgementEntry&) const = default;
};

enum class Direction : std::uint8_t { ascending, descending };

/// A connection to one shard's state. One thread uses it at a time. Look-ups see at least the commits up to
/// `get_applied_commit`.
class StateStore {
 public:
  virtual ~StateStore() = default;

  virtual CommitNumber get_applied_commit() const = 0;
  /// The bytes that are enqueued and not applied yet.
  virtual std::size_t lag_bytes() const = 0;

  virtual void for_each_entity(const std::function<void(Entity)>&) = 0;
  /// Groups the tasks by dispatch queue, and visits each group in ascending order of id.
  virtual void for_each_unfinished(const std::function<void(const QueueKey&, const TaskState&)>&) = 0;
  /// The `counted_until` of each Attempted for which that is after `now`.
  virtual void for_each_counted_start(Timestamp now,
                                      const std::function<void(const QueueKey&, Timestamp)>&) = 0;

  virtual std::optional<TaskState> find_task(TaskId id) = 0;
  /// The newest task that was created under this `make_scoped_key`, or 0.
  virtual TaskId find_task_with_key(std::string_view key) = 0;
  /// The newest task whose spec gives this document id and whose id is below `before`, or 0.
  virtual TaskId find_task_with_document(std::string_view domain, std::string_view document,
                                         TaskId before) = 0;
  virtual std::vector<TaskId> list_children(TaskId parent) = 0;
  /// The FAILED tasks whose `failed_by` is `cause`.
  virtual std::vector<TaskId> list_failed_by(TaskId cause) = 0;
  /// The shard's FAILED tasks whose `failed_by` has been restarted since, and has not failed again.
  virtual std::vector<TaskId> list_obsolete_failures() = 0;
  /// In ascending order: the payloads and chunk lists that no frame refers to.
  virtual std::vector<Position> list_unreferenced_payloads() = 0;
  /// The nearest entry beyond `bound` in `direction`, up to the key `last_key`, whose task is not skipped.
  virtual std::optional<AcknowledgementEntry> find_acknowledgement_entry(
      AcknowledgementEntry bound, std::uint64_t last_key, Direction direction,
      const std::function<bool(TaskId)>& is_skipped) = 0;

  /// Ends the read transaction that the preceding look-ups shared. The next look-up sees at least
  /// `get_applied_commit`.
  virtual void end_read_transaction() = 0;
};

/// The state stores of the shards that a node keeps. Thread-safe.
class StateStores {
 public:
  virtual ~StateStores() = default;

  /// Receives each stored commit, in its shard's order, on the journal's thread. Does not block.
  virtual void enqueue_commit(CommitPtr commit) = 0;
  /// Calls `done`, on any thread, once look-ups see every commit of `shard` that the journal has stored.
  virtual void catch_up(ShardId shard, std::function<void()> done) = 0;
  virtual CommitNumber get_applied_commit(ShardId shard) const = 0;
  /// Whether corruption has been found and not yet repaired. A look-up that finds it throws without waiting
  /// for the rebuild, and `catch_up` completes after the rebuild.
  virtual bool is_rebuilding(ShardId) const { return false; }
  /// Throws if the node does not keep `shard`.
  virtual std::unique_ptr<StateStore> open_state_store(ShardId shard) = 0;
};

}  // namespace waybill
