// The erasures that a journal records. A file may disagree with them, after either was restored from a copy.
#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "events/journal/journal.hpp"
#include "tools/server/archive/archived_tasks.hpp"

namespace waybill::archive {

/// What the journal records as erased, but a file still has. Both lists are in ascending order.
struct PendingErasure {
  std::vector<TaskId> tasks;
  std::vector<Position> frames;
};

/// For one shard.
class RecordedErasures {
 public:
  static RecordedErasures read_shard(JournalReader& journal, ShardId shard);

  /// Call it with the shard's frames, in order.
  void add_frame(const Frame& frame);

  /// Returns the position of the Redaction that lists the archive's copy of `frame`, or 0.
  Position find_redaction(Position frame) const;
  /// Whether the task was erased after it was archived.
  bool has_archived_task(TaskId id) const { return archived_tasks_.contains(id); }
  /// If false, the file has no pending erasure.
  bool may_affect_file(const FileName& name) const;
  PendingErasure find_pending_erasure(ArchivedTasks& tasks) const;

 private:
  absl::flat_hash_set<TaskId> archived_tasks_;
  absl::flat_hash_map<Position, Position> archive_redactions_;
  /// In the journal or in the archive.
  absl::btree_set<Position> erased_frames_;
  /// Listed by partial Redactions, which take effect only with their last part.
  std::vector<Position> partial_frames_;
};

}  // namespace waybill::archive
