#include "events/journal/sqlite/commit_store.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "events/commit/redaction.hpp"
#include "events/journal/sqlite/commit_row.hpp"
#include "events/support/buffers.hpp"

namespace waybill {
namespace {

/// These bound one transaction of a shard's deletion, which delays new commits.
constexpr std::int64_t deleted_bytes_max = 1 << 20, deleted_rows_max = 1'000;

Database open_or_create_journal_file(const std::filesystem::path& data_directory, ShardId shard_count,
                                     const std::string& topic) {
  if (!std::filesystem::exists(get_journal_path(data_directory)))
    create_journal_file(data_directory, shard_count, topic);
  return open_journal_file(data_directory, Database::Mode::read_write);
}

std::string describe_topic_mismatch(const std::string& stored_topic, const std::string& expected_topic) {
  if (stored_topic.empty()) {
    return "holds an embedded journal, which a Kafka node cannot use; move its tasks with `waybill migrate`, "
           "and choose another directory with --data";
  }
  return fmt::format("mirrors the Kafka topic {}; {}, or choose another directory with --data", stored_topic,
                     expected_topic.empty() ? "add --kafka" : "correct --topic-prefix");
}

JournalIdentity require_topic(JournalIdentity identity, const std::string& topic,
                              const std::filesystem::path& data_directory) {
  if (identity.topic == topic) return identity;
  throw std::runtime_error(fmt::format("the data directory {} {}", data_directory.string(),
                                       describe_topic_mismatch(identity.topic, topic)));
}

}  // namespace

CommitStore::CommitStore(const std::filesystem::path& data_directory, ShardId shard_count,
                         const std::string& topic)
    : database_(open_or_create_journal_file(data_directory, shard_count, topic)),
      identity_(require_topic(read_journal_identity(database_), topic, data_directory)),
      insert_(database_.prepare("INSERT INTO commits VALUES (?, ?)")),
      record_head_(database_.prepare(
          "INSERT INTO heads SELECT ?, id FROM commits WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT 1 "
          "ON CONFLICT DO UPDATE SET id = excluded.id WHERE excluded.id > id")),
      set_relocation_(database_.prepare("REPLACE INTO carried VALUES (?, ?, ?)")),
      wal_(database_, get_journal_path(data_directory), /*is_durable=*/topic.empty()),
      redactions_(database_, wal_, data_directory) {
  database_.execute("PRAGMA secure_delete = ON");
  prepare_for_format_2(database_);
  if (!topic.empty()) create_incomplete_shards_table(database_);
  delete_trimmed_commits();
  // A process that was killed may have written commits that it never synced.
  checkpoint_wal();
  if (topic.empty()) wal_.preallocate();
}

CommitStore::~CommitStore() { checkpoint_wal(); }

// A corrupt page can hide a shard's last commits without breaking the hash chain. The table `heads` detects
// that. The WAL has checksums, so it is enough to update the table before a checkpoint.
void CommitStore::record_heads() {
  for (ShardId shard = 0; shard < identity_.shard_count; ++shard) {
    record_head_.run(shard, get_commit_row_id(shard, 0), get_commit_row_id(shard + 1, 0));
  }
}

void CommitStore::checkpoint_wal() try {
  Transaction transaction(database_);
  record_heads();
  transaction.commit();
  wal_.checkpoint();
} catch (const DatabaseError& error) {
  spdlog::debug("cannot checkpoint the journal's write-ahead log: {}", error.what());
}

void CommitStore::store(std::span<const CommitPtr> commits,
                        std::span<const OffsetIndexEntry> offset_entries) {
  Transaction transaction(database_);
  std::string buffer;
  for (const CommitPtr& commit : commits) {
    insert_.run(get_commit_row_id(commit->shard(), commit->number()), Bytes{encode_row(*commit, buffer)});
    index_frames(*commit);
  }
  for (const OffsetIndexEntry& entry : offset_entries) {
    database_
        .prepare(
            "INSERT INTO landmarks VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET record = excluded.record")
        .run(entry.shard, entry.number, entry.offset, int{entry.follows_gap});
  }
  if (wal_.schedule_checkpoint()) record_heads();
  transaction.commit();
}

void CommitStore::index_frames(const Commit& commit) {
  const auto enable_format = [&](std::uint16_t format) {
    database_.prepare("REPLACE INTO formats VALUES (?, ?)").run(commit.shard(), format);
    database_.prepare("UPDATE meta SET format = ?").run(journal_file_format);
  };
  if (commit.number() == 1 && commit.header().format() > 1) enable_format(commit.header().format());
  commit.for_each_frame([&](const Frame& frame) {
    if (frame.kind == FrameKind::relocated) {
      set_relocation_.run(commit.shard(), frame.previous, frame.position);
    } else if (frame.kind == FrameKind::trim) {
      database_.prepare("INSERT INTO trims VALUES (?1, ?2) ON CONFLICT DO UPDATE SET first = max(first, ?2)")
          .run(commit.shard(), get_root<schema::Trim>(frame.body).first());
    } else if (frame.kind == FrameKind::format_barrier) {
      enable_format(get_root<schema::FormatBarrier>(frame.body).format());
    } else if (is_journal_redaction(frame)) {
      database_.prepare("INSERT INTO redactions VALUES (?, ?)").run(commit.shard(), frame.position);
    }
  });
}

void CommitStore::mark_complete(ShardSet shards) {
  database_.prepare("DELETE FROM incomplete_shards WHERE (? >> shard) & 1").run(shards.to_ullong());
}

ShardSet CommitStore::read_deleting_shards() {
  return ShardSet(database_.query_integer("SELECT sum(1 << shard) FROM incomplete_shards WHERE is_deleting"));
}

void CommitStore::begin_deletion(ShardId shard) {
  redactions_.forget_shard(shard);
  Transaction transaction(database_);
  database_.prepare("REPLACE INTO incomplete_shards VALUES (?, 1)").run(shard);
  // A version that reads only format 1 would take the file for the whole journal.
  database_.prepare("UPDATE meta SET format = ?").run(journal_file_format);
  transaction.commit();
}

bool CommitStore::delete_next_slice(ShardId shard) {
  const auto delete_rows = [&](std::string_view table, std::string_view key) {
    database_
        .prepare(fmt::format(
            "DELETE FROM {0} WHERE shard = ?1 AND {1} IN (SELECT {1} FROM {0} WHERE shard = ?1 LIMIT ?2)",
            table, key))
        .run(shard, deleted_rows_max);
    return database_.count_changed_rows() > 0;
  };
  Transaction transaction(database_);
  const bool is_finished = !delete_oldest_commits(shard) && !delete_rows("landmarks", "number") &&
                           !delete_rows("carried", "position") && !delete_rows("redactions", "position");
  if (is_finished) {
    for (const char* table : {"heads", "trims", "formats", "obsolete_records"}) delete_rows(table, "shard");
    database_.prepare("REPLACE INTO incomplete_shards VALUES (?, 0)").run(shard);
    redactions_.schedule_wal_truncation();
  }
  database_.execute("PRAGMA incremental_vacuum");
  if (wal_.schedule_checkpoint()) record_heads();
  transaction.commit();
  return is_finished;
}

bool CommitStore::delete_oldest_commits(ShardId shard) {
  const std::int64_t begin_id = get_commit_row_id(shard, 0);
  std::int64_t last_id = -1, byte_count = 0;
  Statement select =
      database_.prepare("SELECT id, length(bytes) FROM commits WHERE id >= ? AND id < ? ORDER BY id LIMIT ?");
  for (auto rows = select.query(begin_id, get_commit_row_id(shard + 1, 0), deleted_rows_max);
       byte_count < deleted_bytes_max && rows.next(); byte_count += rows.integer(1))
    last_id = rows.integer(0);
  database_.prepare("DELETE FROM commits WHERE id BETWEEN ? AND ?").run(begin_id, last_id);
  return last_id >= 0;
}

void CommitStore::delete_trimmed_commits() {
  Transaction transaction(database_);
  std::int64_t deleted_count = 0;
  for (ShardId shard = 0; shard < identity_.shard_count; ++shard) {
    database_
        .prepare(
            "DELETE FROM commits WHERE id >= ?1 AND id < ?1 + (SELECT first FROM trims WHERE shard = ?2)")
        .run(get_commit_row_id(shard, 0), shard);
    deleted_count += database_.count_changed_rows();
  }
  if (!deleted_count) return;
  database_.execute("PRAGMA incremental_vacuum");
  transaction.commit();
}

std::optional<std::chrono::milliseconds> CommitStore::apply_redactions(const RedactionLimits& limits) {
  return redactions_.apply_next_batch(limits, [this] { record_heads(); });
}

std::int64_t CommitStore::get_obsolete_offset(ShardId shard) {
  Statement select = database_.prepare("SELECT record FROM obsolete_records WHERE shard = ?");
  auto row = select.query(shard);
  return row.next() ? row.integer(0) : -1;
}

void CommitStore::set_obsolete_offset(ShardId shard, std::int64_t offset) {
  database_.prepare("REPLACE INTO obsolete_records VALUES (?, ?)").run(shard, offset);
}

std::int64_t CommitStore::get_record_offset(ShardId shard, CommitNumber number) {
  Statement select = database_.prepare(
      "SELECT record + ?2 - number FROM landmarks WHERE shard = ?1 AND number <= ?2 ORDER BY number DESC");
  auto row = select.query(shard, number);
  if (row.next()) return row.integer(0);
  throw CorruptionError(
      "the Kafka mirror is corrupt; delete the data directory, and the next start refills it");
}

CommitNumber CommitStore::find_missing_commit(ShardId shard) {
  Statement select = database_.prepare(
      "SELECT number - 1 FROM landmarks WHERE shard = ?1 AND after_gap AND "
      "number > coalesce((SELECT first FROM trims WHERE shard = ?1), 1) ORDER BY number DESC");
  auto row = select.query(shard);
  return row.next() ? row.integer(0) : 0;
}

void CommitStore::probe_free_space(std::size_t bytes) {
  database_.prepare("UPDATE meta SET probe = randomblob(?)").run(bytes);
  database_.execute("UPDATE meta SET probe = NULL");
  // Free space in the WAL is not enough: its pages must also fit into the database file.
  wal_.checkpoint_or_throw();
}

}  // namespace waybill
