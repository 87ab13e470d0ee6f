#include "projections/runtime/view_writer.hpp"

#include <fmt/format.h>

#include "events/journal/sqlite/page_scrubber.hpp"
#include "events/support/buffers.hpp"
#include "projections/entities/audit_fold.hpp"
#include "projections/entities/entity_fold.hpp"
#include "projections/long_running/long_running_view.hpp"
#include "projections/runtime/read_ahead.hpp"
#include "projections/state_store/schema.hpp"
#include "projections/task_status/task_status_view.hpp"
#include "projections/time_series/schema.hpp"

namespace waybill {
namespace {

constexpr std::size_t changed_tasks_max = 100'000;
constexpr std::size_t uncommitted_frames_max = 1'000'000;
constexpr int views_truncation_timeout_ms = 20;
/// An erasure of messages waits for the truncation, so it gets time for a long query to end.
constexpr int message_truncation_timeout_ms = 200;
constexpr std::chrono::seconds message_truncation_retry_delay{1};

}  // namespace

void create_views_file(const std::filesystem::path& file, std::string_view journal_id) {
  remove_database(file);
  Database database(file, Database::Mode::create);
  database.execute("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA synchronous = NORMAL");
  Transaction transaction(database);
  create_state_store_tables(database, journal_id);
  create_task_status_view(database);
  create_long_running_view(database);
  create_time_series_tables(database);
  transaction.commit();
}

ViewWriter::ViewWriter(const std::filesystem::path& file, JournalReader& journal, ShardId shard_count,
                       std::string_view journal_id)
    : journal_(journal),
      file_(file, Database::Mode::read_write),
      shards_(shard_count),
      tasks_(file_, journal) {
  if (has_current_time_series(file_)) series_.emplace(file_, tasks_.counts());
  // A crash may lose the last transactions, which the journal still has.
  file_.database().execute(
      "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 33554432; PRAGMA secure_delete = FAST");
  scrub_written_pages(file_.database());
  if (file_.database().query_integer("SELECT max(shard) FROM shards") >= shard_count) {
    throw CorruptViewsError(file.string() + " belongs to another journal: it has more shards");
  }
  for (ShardId shard = 0; shard < shard_count; ++shard) {
    const ShardHead& head = shards_[shard].head = file_.read_head(shard);
    if (head.number == 0) continue;
    const ShardHead base = journal.read_base(shard);
    if (head.number <= base.number) throw CorruptViewsError(file.string() + " is behind the trimmed journal");
    shards_[shard].last_redaction = head.number;
    has_old_message_pages_ |= journal.find_pending_redaction(shard, head.number) != 0;
    const CommitPtr last = journal.read_commit(shard, head.number);
    if (!last && !journal_id.empty() &&
        file_.prepare_cached("SELECT 1 FROM source WHERE id = ?").query(journal_id).next()) {
      throw CorruptionError(fmt::format(
          "the journal is truncated: shard {} ends at commit {}, but the views have applied commit {}. "
          "Restore a backup into an empty directory, or delete {} to continue without the lost commits",
          shard, journal.read_head(shard).number, head.number, file.string()));
    }
    if (!last || last->head().hash != head.hash) {
      throw CorruptViewsError(
          fmt::format("{} belongs to another journal: this one lacks its commit {} of shard {}",
                      file.string(), head.number, shard));
    }
  }
}

void ViewWriter::fold(const Commit& commit, std::span<const EventObserver> observers, Position end) {
  Shard& shard = shards_.at(commit.shard());
  commit.require_follows(shard.head);
  if (!transaction_) transaction_.emplace(file_.database());

  commit.for_each_frame([&](const Frame& frame) {
    if (frame.position >= end) return;
    ++uncommitted_frames_;
    fold(commit.shard(), frame, [&](const schema::Event& event, const TaskState& before) {
      for (const EventObserver& observe : observers) observe(commit, event, before);
    });
  });
  payloads_.write(commit.shard());
  shard.head = commit.head();
  shard.unstaged_at = commit.header().at();
}

void ViewWriter::fold(ShardId shard, const Frame& frame, FoldObserver observe) {
  payloads_.fold(shard, frame);
  if (frame.kind == FrameKind::event) {
    const auto folded = tasks_.fold_event(frame);
    if (!folded) return;
    const auto& event = get_root<schema::Event>(frame.body);
    if (series_) series_->add(folded->queue_group, event, folded->before);
    observe(event, folded->before);
  } else if (frame.kind == FrameKind::log_chunk) {
    tasks_.fold(get_root<schema::LogChunk>(frame.body), frame.position);
  } else if (frame.kind == FrameKind::removal) {
    fold_removal(unpack<schema::Removal>(frame.body));
  } else if (frame.kind == FrameKind::change) {
    fold_change(file_, unpack<schema::Change>(frame.body), shard, frame.position);
  } else if (frame.kind == FrameKind::operation) {
    fold_operation(file_, shard, frame);
  } else if (frame.kind == FrameKind::redaction) {
    shards_[shard].last_redaction = get_commit_number(frame.position);
    has_uncommitted_redaction_ = true;
  }
}

void ViewWriter::fold_removal(const schema::RemovalT& removal) try {
  if (removal.is_archive_erasure) return;
  if (!removal.archive_file.empty())
    file_.prepare_cached("INSERT OR IGNORE INTO archive_files VALUES (?, ?)")
        .run(removal.domain, removal.archive_file);
  for (const TaskId id : removal.tasks) {
    const auto removed = tasks_.remove_task(id);
    if (removed && series_) series_->remove_task(removed->queue_group, journal_, removed->state);
  }
  journal_.end_read_transaction();
} catch (const RedactedFrameError& error) {
  // Views that lost their last transactions can still hold tasks whose frames are gone.
  throw CorruptViewsError(fmt::format("the views are behind a cleanup: {}", error.what()));
}

void ViewWriter::write_pending_rows() {
  tasks_.write();
  if (series_) series_->write();
}

void ViewWriter::fold_journal(ShardId shard, CommitNumber last, JournalReader& prefetch_reader,
                              const std::function<void(const Commit&)>& fold_commit) {
  if (head(shard).number >= last) return;
  const ShardHead base = journal_.read_base(shard);
  if (base.number && !head(shard).number) fold_relocated_frames(shard, base);
  ReadAhead commits(prefetch_reader, shard, head(shard).number + 1, last);
  while (const CommitPtr commit = commits.next()) {
    fold_commit(*commit);
    // Short write bursts keep the prefetch thread from stalling.
    tasks_.write_finished_tasks();
  }
}

// Uses one transaction, because the file cannot record progress within the relocated frames.
void ViewWriter::fold_relocated_frames(ShardId shard, const ShardHead& base, Position end) {
  if (!transaction_) transaction_.emplace(file_.database());
  journal_.for_each_relocated_frame(shard, base.number, [&](const Frame& frame) {
    // The fold may read other frames.
    const std::string body(frame.body);
    if (frame.position < end)
      fold(shard, {frame.kind, frame.position, frame.previous, body}, [](auto&&...) {});
    payloads_.write(shard);
    if (tasks_.changed_task_count() >= changed_tasks_max) write_pending_rows();
  });
  shards_[shard] = {.head = base};
}

bool ViewWriter::is_full() const {
  return tasks_.changed_task_count() >= changed_tasks_max || uncommitted_frames_ >= uncommitted_frames_max;
}

void ViewWriter::stage() {
  write_pending_rows();
  for (ShardId id = 0; id < shards_.size(); ++id) {
    Shard& shard = shards_[id];
    if (!shard.unstaged_at) continue;
    file_.prepare_cached("DELETE FROM counted_starts WHERE shard = ? AND until <= ?")
        .run(id, *shard.unstaged_at);
    file_.write_head(id, shard.head);
    if (!series_) invalidate_outdated_time_series(file_);
    shard.unstaged_at.reset();
  }
  tasks_.counts().delete_unused_groups();
}

void ViewWriter::commit() {
  if (!transaction_) return drop_old_pages(false);
  stage();
  if (has_uncommitted_redaction_) file_.database().execute("PRAGMA incremental_vacuum");
  transaction_->commit();
  transaction_.reset();
  uncommitted_frames_ = 0;
  has_old_message_pages_ |= tasks_.failures().consume_removal_flag();
  drop_old_pages(std::exchange(has_uncommitted_redaction_, false));
}

// The old pages have the deleted labels and messages. This also makes the views durable before frames are
// removed.
void ViewWriter::drop_old_pages(bool has_new_redaction) {
  if (!has_old_message_pages_) {
    if (has_new_redaction) file_.database().truncate_wal(views_truncation_timeout_ms);
    return;
  }
  if (!has_new_redaction && std::chrono::steady_clock::now() < next_truncation_at_) return;
  if (!file_.database().truncate_wal(message_truncation_timeout_ms)) {
    next_truncation_at_ = std::chrono::steady_clock::now() + message_truncation_retry_delay;
    return;
  }
  // Cached pages still have the unused space that the checkpoint has zeroed in the file.
  file_.database().execute("PRAGMA shrink_memory");
  has_old_message_pages_ = false;
}

void ViewWriter::disable_cache_spill() {
  file_.database().execute("PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY");
}

}  // namespace waybill
