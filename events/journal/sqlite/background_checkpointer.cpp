#include "events/journal/sqlite/background_checkpointer.hpp"

#include <pthread.h>

#include <cstdlib>

#include <spdlog/spdlog.h>
#include <sqlite3.h>

#include "events/journal/sqlite/page_scrubber.hpp"

namespace waybill {

BackgroundCheckpointer::BackgroundCheckpointer(const std::filesystem::path& file)
    : database_(file, Database::Mode::read_write) {
  // A connection opens the WAL only on its first read.
  database_.execute("PRAGMA synchronous = FULL; SELECT count(*) FROM sqlite_schema");
  scrub_written_pages(database_);
}

void BackgroundCheckpointer::start() {
  if (!checkpoint_.valid()) checkpoint_ = std::async(std::launch::async, [this] { run_checkpoint(); });
}

bool BackgroundCheckpointer::is_finished() const {
  return checkpoint_.valid() && checkpoint_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void BackgroundCheckpointer::wait() { checkpoint_ = {}; }

void BackgroundCheckpointer::run_checkpoint() {
  pthread_setname_np(pthread_self(), "journal-copy");
  const bool sync_failed = sqlite3_wal_checkpoint(database_.handle(), nullptr) == SQLITE_IOERR_FSYNC;
  // SQLite syncs the database file only if no transaction was committed during the checkpoint.
  sqlite3_file* file = &database_.get_main_file();
  if (!sync_failed && file->pMethods->xSync(file, SQLITE_SYNC_NORMAL) == SQLITE_OK) return;

  // SQLite considers the pages checkpointed, but Linux may have dropped them. The WAL has the only valid
  // copy, so it must not restart. The next process checkpoints all of it again.
  spdlog::critical("exiting: fsync of journal.db failed. Its write-ahead log still has every commit");
  std::_Exit(EXIT_FAILURE);
}

}  // namespace waybill
