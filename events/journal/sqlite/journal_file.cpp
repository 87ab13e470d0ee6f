#include "events/journal/sqlite/journal_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "events/journal/sqlite/page_scrubber.hpp"

namespace waybill {
namespace {

// A large page needs fewer system calls for a full commit, and still costs little for a small one.
// Auto-vacuum maintains a pointer map, with which SQLite seeks within a commit without reading its earlier
// pages.
constexpr const char* journal_schema = R"(
  PRAGMA page_size = 16384;
  PRAGMA auto_vacuum = INCREMENTAL;
  BEGIN;
  CREATE TABLE meta (format INTEGER NOT NULL, shard_count INTEGER NOT NULL, id TEXT NOT NULL,
                     topic TEXT NOT NULL, probe BLOB);
  CREATE TABLE commits (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL);
  CREATE TABLE heads (shard INTEGER PRIMARY KEY, id INTEGER NOT NULL);
  CREATE TABLE landmarks (shard INTEGER, number INTEGER, record INTEGER NOT NULL, after_gap INTEGER NOT NULL,
                          PRIMARY KEY (shard, number)) WITHOUT ROWID;
  -- These two index the Trim frames and the relocated frames in `commits`.
  CREATE TABLE trims (shard INTEGER PRIMARY KEY, first INTEGER NOT NULL);
  CREATE TABLE carried (shard INTEGER, position INTEGER, carrier INTEGER NOT NULL,
                        PRIMARY KEY (shard, position)) WITHOUT ROWID;
  CREATE INDEX carried_by_carrier ON carried (shard, carrier);
)";

constexpr const char* format_2_tables = R"(
  -- What `JournalReader::read_enabled_format` returns, if it is above 1.
  CREATE TABLE IF NOT EXISTS formats (shard INTEGER PRIMARY KEY, format INTEGER NOT NULL);
  -- See redaction_applier.hpp.
  CREATE TABLE IF NOT EXISTS redactions (shard INTEGER, position INTEGER, PRIMARY KEY (shard, position)) WITHOUT ROWID;
  -- In a mirror: the offset up to which the topic's records may hold redacted bytes.
  CREATE TABLE IF NOT EXISTS obsolete_records (shard INTEGER PRIMARY KEY, record INTEGER NOT NULL);
)";

}  // namespace

std::filesystem::path get_journal_path(const std::filesystem::path& data_directory) {
  return data_directory / "journal.db";
}

void create_journal_file(const std::filesystem::path& data_directory, ShardId shard_count,
                         const std::string& topic) {
  if (shard_count < 1 || shard_count > shard_count_max) {
    throw std::invalid_argument(
        fmt::format("a journal has 1 to {} shards, not {}", shard_count_max, shard_count));
  }
  std::filesystem::create_directories(data_directory);
  const auto temporary_path = data_directory / "journal.new";
  remove_database(temporary_path);
  {
    Database database(temporary_path, Database::Mode::create);
    database.execute(journal_schema);
    database.execute(format_2_tables);
    database.prepare("INSERT INTO meta VALUES (?, ?, lower(hex(randomblob(16))), ?, NULL)")
        .run(journal_file_format, shard_count, topic);
    if (!topic.empty()) {
      create_incomplete_shards_table(database);
      for (ShardId shard = 0; shard < shard_count; ++shard)
        database.prepare("INSERT INTO incomplete_shards VALUES (?, 0)").run(shard);
    }
    database.execute("COMMIT");
  }
  replace_database(temporary_path, get_journal_path(data_directory));
}

void prepare_for_format_2(Database& journal) {
  if (journal.query_integer("SELECT format FROM meta") != 1) return;
  scrub_stored_pages(journal);
  // Cached pages still have the old content.
  journal.execute("PRAGMA shrink_memory");
  journal.execute(format_2_tables);
}

void create_incomplete_shards_table(Database& journal) {
  journal.execute(
      "CREATE TABLE IF NOT EXISTS incomplete_shards (shard INTEGER PRIMARY KEY, is_deleting INTEGER NOT "
      "NULL)");
}

Database open_journal_file(const std::filesystem::path& data_directory, Database::Mode mode) {
  const std::string file = get_journal_path(data_directory);
  if (!std::filesystem::exists(file)) {
    throw std::runtime_error(
        fmt::format("{} holds no journal; specify the data directory with --data", data_directory.string()));
  }
  try {
    Database database(file, mode);
    if (!database.query_integer("SELECT count(*) FROM sqlite_schema WHERE name = 'meta'")) {
      throw CorruptionError(file + " is corrupt, or is not a waybill journal; restore it from a backup");
    }
    const auto format = database.query_integer("SELECT format FROM meta");
    if (format > journal_file_format) {
      throw CorruptionError(fmt::format("{} has format {}, and this waybill reads up to {}; upgrade it", file,
                                        format, journal_file_format));
    }
    // A flipped bit can rename a column.
    database.prepare(
        "SELECT shard_count, meta.id, topic, probe, commits.id, bytes, heads.shard, heads.id, "
        "landmarks.shard, number, record, after_gap, trims.shard, first, carried.shard, position, carrier "
        "FROM meta, commits, heads, landmarks, trims, carried");
    read_journal_identity(database);
    return database;
  } catch (const DatabaseError& error) {
    if (!error.is_corruption() && !error.is_schema_mismatch()) throw;
    throw CorruptionError(fmt::format("the journal is corrupt: {}; restore it from a backup", error.what()));
  }
}

JournalIdentity read_journal_identity(Database& journal) {
  Statement select = journal.prepare("SELECT shard_count, id, topic FROM meta");
  auto row = select.query();
  if (!row.next() || row.integer(0) < 1 || row.integer(0) > shard_count_max) {
    throw CorruptionError("the journal is corrupt: its shard count is missing or invalid");
  }
  return {static_cast<ShardId>(row.integer(0)), std::string(row.text(1)), std::string(row.text(2))};
}

JournalIdentity read_journal_identity(const std::filesystem::path& data_directory) {
  Database journal = open_journal_file(data_directory, Database::Mode::read_only);
  return read_journal_identity(journal);
}

ShardSet read_complete_shards(Database& journal) {
  const ShardSet all_shards = make_full_shard_set(read_journal_identity(journal).shard_count);
  if (!journal.query_integer("SELECT count(*) FROM sqlite_schema WHERE name = 'incomplete_shards'"))
    return all_shards;
  return all_shards & ~ShardSet(journal.query_integer("SELECT sum(1 << shard) FROM incomplete_shards"));
}

ShardSet read_complete_shards(const std::filesystem::path& data_directory) {
  Database journal = open_journal_file(data_directory, Database::Mode::read_only);
  return read_complete_shards(journal);
}

void require_all_shards(const std::filesystem::path& data_directory) {
  const JournalIdentity identity = read_journal_identity(data_directory);
  const ShardSet missing = make_full_shard_set(identity.shard_count) & ~read_complete_shards(data_directory);
  if (missing.none()) return;
  throw std::runtime_error(
      fmt::format("{} belongs to a cluster node, and lacks {} {} of topic {}; use --kafka with replay "
                  "or export, or the directory of a node that keeps every shard",
                  data_directory.string(), missing.count() == 1 ? "shard" : "shards",
                  fmt::join(list_shards(missing), ", "), identity.topic));
}

}  // namespace waybill
