// Reads a journal from its first commit, and verifies its hash chains.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "events/journal/sqlite/journal_reader.hpp"
#include "tools/server/audit/archive_references.hpp"

namespace waybill::audit {

/// The unit is commits.
using Progress = std::function<void(std::uint64_t done, std::uint64_t total)>;

/// Scans up to the heads that the journal had at construction. Corruption throws CorruptionError, naming the
/// commit.
class JournalScanner {
 public:
  /// Throws if `data_directory` lacks a shard.
  JournalScanner(const std::filesystem::path& data_directory, Progress progress,
                 const CommitRestorer& restore_commit = {});

  ShardId shard_count() const { return shards_.size(); }
  /// The head that precedes the shard's first commit. Its number is 0 unless the shard was trimmed.
  const ShardHead& base(ShardId shard) const { return shards_[shard].base; }
  const ShardHead& end(ShardId shard) const { return shards_[shard].end; }
  JournalReader& reader() const { return *reader_; }
  /// Has the commits that `next` has returned.
  ArchiveReferences& archive_references() { return archive_references_; }

  /// Visits the frames relocated from the shard's trimmed commits. `visit` may use `reader`.
  void for_each_relocated_frame(ShardId shard, const std::function<void(const Frame&)>& visit) const;
  /// Excludes the shard's commits after `last`, until the limit is set again.
  void set_limit(ShardId shard, CommitNumber last) { shards_[shard].limit = last; }
  /// Returns the oldest of the shards' next commits, or null at the end.
  CommitPtr next();

 private:
  struct Shard {
    ShardHead base, current, end;
    CommitNumber limit = UINT64_MAX;
    /// The one after `current`, if it has been read.
    CommitPtr next_commit;
  };

  const Commit* peek_commit(ShardId id);

  std::unique_ptr<JournalReader> reader_, relocation_reader_;
  std::vector<Shard> shards_;
  ArchiveReferences archive_references_;
  Progress progress_;
  std::uint64_t done_ = 0, total_ = 0;
};

}  // namespace waybill::audit
