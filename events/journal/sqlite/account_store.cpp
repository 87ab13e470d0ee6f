#include "events/journal/sqlite/account_store.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

namespace waybill {
namespace {

constexpr const char* account_schema = R"(
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = NORMAL;
  PRAGMA wal_autocheckpoint = 64;
  BEGIN;
  CREATE TABLE IF NOT EXISTS cursor (mirror_id TEXT NOT NULL, number INTEGER NOT NULL, hash BLOB NOT NULL,
                                     record INTEGER NOT NULL, missing_commit INTEGER NOT NULL);
  CREATE TABLE IF NOT EXISTS changes (position INTEGER PRIMARY KEY, body BLOB NOT NULL, hash BLOB NOT NULL);
  COMMIT;
)";

Bytes get_hash_bytes(const Sha256& hash) {
  return {{reinterpret_cast<const char*>(hash.data()), hash.size()}};
}

bool is_valid_account_file(Database& database, const std::string& mirror_id) {
  Statement select_cursor =
      database.prepare("SELECT 1 FROM cursor WHERE mirror_id = ? AND length(hash) = 32");
  if (!select_cursor.query(mirror_id).next()) return false;
  Statement select_changes = database.prepare("SELECT body, hash FROM changes");
  for (auto rows = select_changes.query(); rows.next();) {
    if (get_hash_bytes(sha256(rows.bytes(0))).bytes != rows.bytes(1)) return false;
  }
  return true;
}

Database open_account_file(const std::filesystem::path& file, const std::string& mirror_id) {
  const auto open_file = [&] {
    Database database(file, Database::Mode::create);
    database.execute(account_schema);
    return database;
  };
  if (std::filesystem::exists(file)) {
    try {
      if (Database database = open_file(); is_valid_account_file(database, mirror_id)) return database;
    } catch (const DatabaseError& error) {
      if (!error.is_corruption() && !error.is_schema_mismatch()) throw;
    }
    spdlog::warn("{} is corrupt or belongs to another mirror; reading the accounts from Kafka again",
                 file.string());
  }
  remove_database(file);
  Database database = open_file();
  database.prepare("INSERT INTO cursor VALUES (?, 0, zeroblob(32), -1, 0)").run(mirror_id);
  return database;
}

}  // namespace

AccountStore::AccountStore(const std::filesystem::path& data_directory, const std::string& mirror_id)
    : database_(open_account_file(data_directory / "accounts.db", mirror_id)) {}

AccountStore::Cursor AccountStore::read_cursor() {
  Statement select = database_.prepare("SELECT number, hash, record, missing_commit FROM cursor");
  auto row = select.query();
  row.next();
  Cursor cursor{
      {static_cast<CommitNumber>(row.integer(0))}, row.integer(2), static_cast<CommitNumber>(row.integer(3))};
  std::ranges::copy(row.bytes(1).substr(0, sizeof(Sha256)), cursor.head.hash.begin());
  return cursor;
}

void AccountStore::for_each_change(const std::function<void(std::string_view)>& visit) {
  Statement select = database_.prepare("SELECT body FROM changes ORDER BY position");
  // The copy is aligned for FlatBuffers.
  for (auto rows = select.query(); rows.next();) visit(std::string(rows.bytes(0)));
}

void AccountStore::store(const Update& update, const Cursor& cursor) {
  Transaction transaction(database_);
  if (update.replaces_all) database_.execute("DELETE FROM changes");
  Statement insert = database_.prepare("INSERT OR IGNORE INTO changes VALUES (?, ?, ?)");
  for (const Frame& change : update.changes)
    insert.run(change.position, Bytes{change.body}, get_hash_bytes(sha256(change.body)));
  database_.prepare("UPDATE cursor SET number = ?, hash = ?, record = ?, missing_commit = ?")
      .run(cursor.head.number, get_hash_bytes(cursor.head.hash), cursor.head_offset, cursor.missing_commit);
  transaction.commit();
}

}  // namespace waybill
