// Erases the archived tasks that match a filter.
#pragma once

#include <functional>
#include <span>

#include "events/journal/journal.hpp"
#include "projections/task_status/task_filter.hpp"
#include "schemas/commit_generated.h"
#include "tools/server/archive/domain_lock.hpp"

namespace waybill::archive {

/// The live store, for an erasure. Its methods block.
class ErasureJournal {
 public:
  virtual ~ErasureJournal() = default;
  /// Returns the states of those of the tasks that no cleanup has removed.
  virtual std::vector<TaskState> find_live_tasks(std::vector<TaskId> ids) = 0;
  virtual std::unique_ptr<JournalReader> open_reader() = 0;
  /// Erases those steps of the agents that no cleanup has removed.
  virtual void erase_live_steps(std::vector<TaskId> agents) = 0;
  /// Called before each file is rewritten, and the record must be durable on return. `erasure` has no tasks
  /// if the file has only repeated copies. `matched_count` includes the tasks that were erased already.
  virtual void record_erasure(schema::RemovalT erasure, std::vector<Position> frames,
                              std::size_t matched_count) = 0;
};

/// Erase the live tasks first, under the same lock: a copy of a live task is erased only if that task is.
/// With `is_dry_run` no file changes, but `record_erasure` is still called.
void erase_archived_tasks(const DomainLock& lock, ShardId shard, const TaskFilter& filter, bool is_dry_run,
                          ErasureJournal& journal);

}  // namespace waybill::archive
