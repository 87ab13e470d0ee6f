// A node's views. Each shard that it keeps has its own file and projector; the reader threads are shared.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "events/journal/journal.hpp"
#include "events/state_store/state_store.hpp"
#include "events/support/request_error.hpp"
#include "projections/runtime/event_observer.hpp"
#include "projections/runtime/pending_read.hpp"
#include "projections/runtime/redaction_listener.hpp"
#include "projections/runtime/view_reader.hpp"
#include "projections/runtime/views_path.hpp"

namespace waybill {

struct ViewsOptions {
  std::filesystem::path directory;
  RedactionListener on_redactions_folded;
  /// Pass an embedded journal's id to detect that it has lost commits that the views have.
  std::string journal_id;
  /// Enough that two slow queries do not block the others.
  std::size_t reader_thread_count = 3;
};

/// Thread-safe.
class Views final : public StateStores {
 public:
  /// Called on any thread when a query fails.
  using FailureHandler = std::function<void(const RequestError&)>;

  /// Opens the journal's initial shards, and deletes the files of the others. It replays the commits that a
  /// file lacks before it returns: all of them if the file is missing, corrupt, or of another
  /// `state_store_version` or journal. Throws CorruptionError if the journal is corrupt. Stop `journal`
  /// before destroying the views, and destroy it after them.
  Views(Journal& journal, ViewsOptions options);
  ~Views() override;

  /// These two do not block, and alternate for each shard. They call back on another thread. `on_failure`
  /// follows unless the shard is removed first.
  void add_shard(ShardId shard, std::function<void()> on_ready, std::function<void(std::string)> on_failure);
  void remove_shard(ShardId shard, std::function<void()> on_removed);
  /// Whether this node can answer the shard's reads. Otherwise they fail with `shard_not_kept_code`.
  bool has_shard(ShardId shard) const;

  /// Runs `query` on a reader thread, in one transaction that sees every commit of `shard` that any node has
  /// acknowledged. Exceptions go to `on_failure`; a RequestError is passed unchanged.
  void read(ShardId shard, std::function<void(ViewReader&)> query, FailureHandler on_failure,
            Freshness freshness = Freshness::latest);
  /// As fresh as `read`, and much cheaper if `filter.is_group_only()`. Calls `visit` for each group with
  /// matching tasks and then `done`, on one of the views' threads. Neither may block.
  void count(ShardId shard, TaskFilter filter, GroupVisitor visit, std::function<void()> done,
             FailureHandler on_failure, Freshness freshness = Freshness::latest);
  /// Blocks, and rebuilds corrupt views. Returns the users, domains and services, in that order.
  std::vector<Entity> read_accounts();

  /// Calls `observer` once for each event that this node stores from now on, on its shard's projector thread:
  /// within 500 ms, and before any later `read` or `count` of that shard completes.
  void add_observer(const EventObserver& observer);

  /// These three return 0 for a shard that this node does not have.
  std::size_t get_lag_bytes(ShardId shard) const;
  CommitNumber get_stored_commit(ShardId shard) const;
  CommitNumber get_applied_commit(ShardId shard) const override;

  void enqueue_commit(CommitPtr commit) override;
  void catch_up(ShardId shard, std::function<void()> done) override;
  bool is_rebuilding(ShardId shard) const override;
  std::unique_ptr<StateStore> open_state_store(ShardId shard) override;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill
