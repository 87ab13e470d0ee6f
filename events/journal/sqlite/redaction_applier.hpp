// Carries out the journal's Redaction frames in journal.db: overwrites erased frames, and drops removed ones.
//
// The table `redactions` has a row for each Redaction until the write-ahead log has no old page left. Every
// step can be repeated, so the work continues after a crash.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>

#include "events/commit/position_set.hpp"
#include "events/journal/journal.hpp"
#include "events/journal/sqlite/write_ahead_log.hpp"

namespace waybill {

/// The last commit of each shard whose Redactions may be applied.
using RedactionLimits = std::map<ShardId, CommitNumber>;

/// Only the thread that writes to `database` uses it.
class RedactionApplier {
 public:
  RedactionApplier(Database& database, WriteAheadLog& wal, const std::filesystem::path& data_directory);

  /// Does a few milliseconds of work. Returns the delay after which to call it again, or nullopt if nothing
  /// is left within `limits`. Calls `before_checkpoint` in each transaction that a checkpoint may follow.
  std::optional<std::chrono::milliseconds> apply_next_batch(const RedactionLimits& limits,
                                                            const std::function<void()>& before_checkpoint);
  /// Call it before the shard's commits are deleted.
  void forget_shard(ShardId shard);
  /// Makes `apply_next_batch` remove the old pages from the write-ahead log.
  void schedule_wal_truncation() { has_old_pages_ = true; }

 private:
  struct CommitChanges {
    std::vector<Position> erased;
    std::vector<PositionRange> removed;
  };

  /// Consecutive Redactions of one shard, merged so that a commit is rewritten once for all of them.
  struct Job {
    ShardId shard = 0;
    Position last_redaction = 0;
    std::map<CommitNumber, CommitChanges> commits;
  };

  std::optional<Job> load_job(ShardId shard, CommitNumber limit);
  void add_redaction(Job& job, Position position);
  void advance_job(Job& job, const std::function<void()>& before_checkpoint);
  /// These two return the number of bytes that they have processed.
  std::size_t apply_changes(ShardId shard, CommitNumber number, CommitChanges& changes);
  std::size_t rewrite_commit(ShardId shard, CommitNumber number, const CommitChanges& changes);
  void report_corruption(ShardId shard, Position redaction, const CorruptionError& error);
  bool complete_applied_redactions();

  Database& database_;
  WriteAheadLog& wal_;
  std::unique_ptr<JournalReader> reader_;
  std::optional<Job> job_;
  /// The last Redaction of each shard that has been applied to the tables.
  std::map<ShardId, Position> applied_;
  /// The first Redaction of each shard that met a corrupt commit. It and all later ones stay pending.
  std::map<ShardId, Position> failed_;
  bool has_old_pages_ = false;
  std::chrono::steady_clock::time_point next_truncation_at_;
};

}  // namespace waybill
