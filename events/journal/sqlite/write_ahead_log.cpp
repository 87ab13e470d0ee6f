#include "events/journal/sqlite/write_ahead_log.hpp"

#include <array>
#include <utility>

#include <fmt/format.h>
#include <sqlite3.h>

#include "events/journal/sqlite/page_scrubber.hpp"

namespace waybill {
namespace {

/// 8 MiB and 48 MiB.
constexpr int checkpoint_threshold_pages = 512;
constexpr int wal_pages_max = 3072;
constexpr std::int64_t preallocated_wal_bytes = 9 << 20;
/// How long a WAL restart may delay commits while it waits for readers.
constexpr int reader_timeout_ms = 200;
/// Shorter, because a truncation is retried for as long as a backup reads.
constexpr int truncation_timeout_ms = 10;

// A database that was restored from a backup may be in another journal mode.
Database& enable_wal(Database& database, bool is_durable) {
  database.execute(fmt::format(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = {}; PRAGMA journal_size_limit = {}",
      is_durable ? "FULL" : "NORMAL", wal_pages_max * database.query_integer("PRAGMA page_size")));
  return database;
}

}  // namespace

WriteAheadLog::WriteAheadLog(Database& database, const std::filesystem::path& file, bool is_durable)
    : database_(enable_wal(database, is_durable)),
      background_checkpointer_(file),
      restart_threshold_pages_(wal_pages_max) {
  scrub_written_pages(database_);
  sqlite3_wal_hook(
      database_.handle(),
      [](void* page_count, sqlite3*, const char*, int count) {
        *static_cast<int*>(page_count) = count;
        return SQLITE_OK;
      },
      &page_count_);
}

// SQLite reads zeros as the end of the WAL. A full disk is not an error here.
void WriteAheadLog::preallocate() {
  static constexpr std::array<char, 64 << 10> zeros{};
  is_preallocated_ = true;
  sqlite3_file* wal = nullptr;
  sqlite3_file_control(database_.handle(), "main", SQLITE_FCNTL_JOURNAL_POINTER, &wal);
  sqlite3_int64 size = 0;
  if (wal->pMethods->xFileSize(wal, &size) != SQLITE_OK || size >= preallocated_wal_bytes) return;
  while (size < preallocated_wal_bytes &&
         wal->pMethods->xWrite(wal, zeros.data(), zeros.size(), size) == SQLITE_OK) {
    size += zeros.size();
  }
  wal->pMethods->xSync(wal, SQLITE_SYNC_NORMAL);
}

bool WriteAheadLog::schedule_checkpoint() {
  is_checkpoint_due_ = background_checkpointer_.is_finished() || page_count_ >= restart_threshold_pages_;
  return is_checkpoint_due_;
}

void WriteAheadLog::maintain() {
  const int page_count = page_count_;
  if (page_count > 0 && page_count < checkpoint_threshold_pages) restart_threshold_pages_ = wal_pages_max;
  if (!std::exchange(is_checkpoint_due_, false)) {
    if (page_count >= checkpoint_threshold_pages) background_checkpointer_.start();
    return;
  }
  checkpoint();
  if (page_count < restart_threshold_pages_) return;
  // A backup holds a read transaction for minutes, so do not wait for it again at every commit.
  restart_threshold_pages_ = page_count + wal_pages_max;
  restart();
}

void WriteAheadLog::checkpoint() { run_checkpoint(SQLITE_CHECKPOINT_PASSIVE); }

void WriteAheadLog::checkpoint_or_throw() {
  background_checkpointer_.wait();
  database_.execute("PRAGMA wal_checkpoint(PASSIVE)");
  page_count_ = 0;
}

bool WriteAheadLog::truncate() {
  background_checkpointer_.wait();
  page_count_ = 0;
  if (!database_.truncate_wal(truncation_timeout_ms)) return false;
  if (is_preallocated_) preallocate();
  return true;
}

// Before SQLite 3.51.3, a checkpoint that begins while another connection restarts the WAL can corrupt the
// file. So a background checkpoint starts only when the WAL has new pages, and no other runs beside it.
void WriteAheadLog::run_checkpoint(int mode) {
  background_checkpointer_.wait();
  sqlite3_wal_checkpoint_v2(database_.handle(), nullptr, mode, nullptr, nullptr);
  page_count_ = 0;
}

void WriteAheadLog::restart() {
  const auto original_timeout_ms = static_cast<int>(database_.query_integer("PRAGMA busy_timeout"));
  sqlite3_busy_timeout(database_.handle(), reader_timeout_ms);
  run_checkpoint(SQLITE_CHECKPOINT_RESTART);
  sqlite3_busy_timeout(database_.handle(), original_timeout_ms);
}

}  // namespace waybill
