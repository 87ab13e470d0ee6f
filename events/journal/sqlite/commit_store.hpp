// Writes commits to DATA/journal.db.
#pragma once

#include <filesystem>
#include <span>

#include "events/journal/sqlite/journal_file.hpp"
#include "events/journal/sqlite/redaction_applier.hpp"
#include "events/journal/sqlite/write_ahead_log.hpp"

namespace waybill {

/// A mirrored commit whose record is not adjacent to the previous commit's. All other offsets are derived
/// from these entries.
struct OffsetIndexEntry {
  ShardId shard;
  CommitNumber number;
  std::int64_t offset;
  /// The previous commit had been deleted from the topic.
  bool follows_gap;
};

/// Not thread-safe. The process must hold the DirectoryLock. The caller verifies the hash chain.
class CommitStore {
 public:
  /// Creates a missing file with `shard_count` shards. With a `topic`, the file is a mirror, and its
  /// transactions are not synced. Throws if the file's topic differs from `topic`.
  CommitStore(const std::filesystem::path& data_directory, ShardId shard_count,
              const std::string& topic = {});
  CommitStore(const CommitStore&) = delete;
  ~CommitStore();

  const JournalIdentity& identity() const { return identity_; }

  /// Atomic. After a failure, `commits` may still be present when the file is reopened.
  void store(std::span<const CommitPtr> commits, std::span<const OffsetIndexEntry> offset_entries = {});
  /// Returns the Kafka offset of a mirrored commit. It is negative if the mirror has only read a copy.
  std::int64_t get_record_offset(ShardId shard, CommitNumber number);
  /// Returns the last commit that is missing from the mirror and not covered by a Trim, or 0.
  CommitNumber find_missing_commit(ShardId shard);

  /// The offset up to which the topic's records may hold redacted bytes, or -1.
  std::int64_t get_obsolete_offset(ShardId shard);
  void set_obsolete_offset(ShardId shard, std::int64_t offset);

  /// These five are for a mirror.
  ShardSet read_complete_shards() { return waybill::read_complete_shards(database_); }
  void mark_complete(ShardSet shards);
  ShardSet read_deleting_shards();
  void begin_deletion(ShardId shard);
  /// Does a few milliseconds of work. Returns true once nothing of the shard is left.
  bool delete_next_slice(ShardId shard);

  /// Deletes the commits that a format 1 Trim has made obsolete.
  void delete_trimmed_commits();
  /// See RedactionApplier.
  std::optional<std::chrono::milliseconds> apply_redactions(const RedactionLimits& limits);

  /// Keeps the WAL short. May take milliseconds, so call it after acknowledging.
  void maintain_wal() { wal_.maintain(); }
  bool is_checkpoint_running() const { return wal_.is_checkpoint_running(); }
  /// Throws unless `bytes` more bytes can be stored.
  void probe_free_space(std::size_t bytes);

 private:
  void record_heads();
  /// Records the heads and checkpoints the WAL. Ignores errors.
  void checkpoint_wal();
  /// Returns false if the shard has no commit.
  bool delete_oldest_commits(ShardId shard);
  void index_frames(const Commit& commit);

  Database database_;
  JournalIdentity identity_;
  Statement insert_;
  Statement record_head_;
  Statement set_relocation_;
  WriteAheadLog wal_;
  RedactionApplier redactions_;
};

}  // namespace waybill
