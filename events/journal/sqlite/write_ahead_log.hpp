// Decides when the write-ahead log (WAL) of journal.db is checkpointed and restarted.
#pragma once

#include "events/journal/sqlite/background_checkpointer.hpp"

namespace waybill {

/// Replaces SQLite's automatic checkpoints, which would delay the acknowledgement of a commit. Only the
/// thread that writes to `database` calls it. A failed checkpoint loses nothing: the pages stay in the WAL.
class WriteAheadLog {
 public:
  /// Puts `database`, the connection to `file`, in WAL mode. With `is_durable`, each transaction is synced.
  /// Without it, a power failure can lose the last transactions but cannot corrupt the file.
  WriteAheadLog(Database& database, const std::filesystem::path& file, bool is_durable);
  WriteAheadLog(const WriteAheadLog&) = delete;

  /// Extends the WAL with zeros, because syncing a file that has grown costs a second write for its size.
  void preallocate();

  /// Call it within each write transaction. Returns whether the next `maintain` will checkpoint.
  bool schedule_checkpoint();
  /// Starts or completes a checkpoint if the WAL is long enough. May take milliseconds.
  void maintain();
  /// The writer's own checkpoint must later copy whatever is written meanwhile, so bulk writes should wait.
  bool is_checkpoint_running() const { return background_checkpointer_.is_running(); }

  /// Checkpoints without waiting for readers, and ignores errors.
  void checkpoint();
  /// The same, but throws DatabaseError if the pages cannot be written.
  void checkpoint_or_throw();
  /// Checkpoints and truncates the WAL, so that no deleted page remains in it. Returns false if a reader
  /// still needs it.
  bool truncate();

 private:
  void run_checkpoint(int mode);
  void restart();

  Database& database_;
  BackgroundCheckpointer background_checkpointer_;
  /// As of the last transaction; 0 from a checkpoint until the next transaction.
  int page_count_ = 0;
  bool is_checkpoint_due_ = false;
  bool is_preallocated_ = false;
  /// At this `page_count_`, the writer waits for readers so that the WAL can restart.
  int restart_threshold_pages_;
};

}  // namespace waybill
