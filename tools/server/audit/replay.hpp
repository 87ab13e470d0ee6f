// Replays the journal to list events, or to show the tasks' states at a past time.
#pragma once

#include <limits>
#include <optional>

#include "projections/runtime/view_reader.hpp"
#include "tools/server/audit/journal_scanner.hpp"

namespace waybill::audit {

struct ReplayFilter {
  TaskFilter tasks;
  std::optional<TaskId> task;
  std::optional<ShardId> shard;
  /// `since` is inclusive, and `until` is exclusive.
  Timestamp since = std::numeric_limits<Timestamp>::min();
  Timestamp until = std::numeric_limits<Timestamp>::max();
};

/// Returns the shards that `filter` can match, and excludes the others from `scanner`.
std::vector<ShardId> select_shards(JournalScanner& scanner, const ReplayFilter& filter);

/// Visits the matching events, oldest first, and each task's in sequence order.
void replay_events(JournalScanner& scanner, const ReplayFilter& filter,
                   const std::function<void(const schema::Event&)>& visit);

/// Visits the matching tasks as of `time`, oldest first. Ignores the filter's `since` and `until`. Builds
/// views in `temporary_directory`.
void replay_tasks_at(JournalScanner& scanner, const ReplayFilter& filter, Timestamp time,
                     const std::filesystem::path& temporary_directory,
                     const std::function<void(ViewReader&, const TaskState&)>& visit);

}  // namespace waybill::audit
