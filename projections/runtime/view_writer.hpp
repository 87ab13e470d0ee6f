// Folds commits into views.db, many per transaction.
#pragma once

#include <chrono>
#include <span>

#include <absl/functional/function_ref.h>

#include "events/journal/journal.hpp"
#include "projections/runtime/event_observer.hpp"
#include "projections/state_store/payload_index.hpp"
#include "projections/state_store/task_fold.hpp"
#include "projections/time_series/series_fold.hpp"

namespace waybill {

/// Replaces `file` with empty views. They have no WAL, which would write each page of a replay twice, so no
/// other connection can read them until `replace_database` installs them.
void create_views_file(const std::filesystem::path& file, std::string_view journal_id = {});

/// Not thread-safe. After an exception, create a new writer: uncommitted changes are lost.
class ViewWriter {
 public:
  /// Throws CorruptViewsError unless `file` is the fold of a prefix of `journal`. If `file` was created with
  /// `journal_id` and is ahead of `journal`, throws CorruptionError: the journal has lost commits.
  ViewWriter(const std::filesystem::path& file, JournalReader& journal, ShardId shard_count,
             std::string_view journal_id = {});

  /// The last folded commit.
  const ShardHead& head(ShardId shard) const { return shards_[shard].head; }
  /// No later commit that is folded has a Redaction.
  CommitNumber get_last_redaction(ShardId shard) const { return shards_[shard].last_redaction; }
  /// Whether the write-ahead log may still have an erased failure message, because a reader needs its pages.
  /// Each `commit` tries to drop them, even if nothing has changed.
  bool has_old_message_pages() const { return has_old_message_pages_; }
  /// Replays the shard's commits up to `last`, starting with the relocated frames if the shard is empty.
  /// `fold_commit` must call `fold`. `prefetch_reader` is a second reader of the journal.
  void fold_journal(ShardId shard, CommitNumber last, JournalReader& prefetch_reader,
                    const std::function<void(const Commit&)>& fold_commit);
  /// Throws CorruptionError unless `commit` follows its shard's head. Skips the frames at or after `end`.
  void fold(const Commit& commit, std::span<const EventObserver> observers = {}, Position end = UINT64_MAX);
  /// Initializes a shard that was trimmed up to `base`. Skips the frames at or after `end`.
  void fold_relocated_frames(ShardId shard, const ShardHead& base, Position end = UINT64_MAX);

  /// Whether the buffered changes have reached their limit, so that the caller should `commit`.
  bool is_full() const;
  /// Writes the buffered changes into the open transaction, so that `file()` sees them.
  void stage();
  void commit();
  /// After this call, only `commit` writes to the disk.
  void disable_cache_spill();

  const GroupCounts& counts() const { return tasks_.counts(); }
  /// False if the file's time series are of another version. The writer then maintains only the other tables.
  bool has_time_series() const { return series_.has_value(); }
  ViewFile& file() { return file_; }

 private:
  struct Shard {
    ShardHead head;
    /// The timestamp of its last commit, if that is not staged yet.
    std::optional<Timestamp> unstaged_at;
    CommitNumber last_redaction = 0;
  };

  using FoldObserver = absl::FunctionRef<void(const schema::Event&, const TaskState& before)>;

  void fold(ShardId shard, const Frame& frame, FoldObserver observe);
  void fold_removal(const schema::RemovalT& removal);
  void write_pending_rows();
  void drop_old_pages(bool has_new_redaction);

  JournalReader& journal_;
  ViewFile file_;
  std::vector<Shard> shards_;
  TaskFold tasks_;
  PayloadIndex payloads_{file_};
  std::optional<SeriesFold> series_;
  std::optional<Transaction> transaction_;
  std::size_t uncommitted_frames_ = 0;
  bool has_uncommitted_redaction_ = false;
  bool has_old_message_pages_ = false;
  std::chrono::steady_clock::time_point next_truncation_at_;
};

}  // namespace waybill
