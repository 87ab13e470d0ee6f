// Folds Event, LogChunk and Removal frames into the task tables.
#pragma once

#include <array>
#include <deque>

#include "events/commit/frame_source.hpp"
#include "projections/state_store/failure_index.hpp"
#include "projections/state_store/group_counts.hpp"
#include "projections/state_store/label_writer.hpp"
#include "projections/state_store/task_rows.hpp"

namespace waybill {

/// Caches changed tasks, so that a row is written once for many events. The caller holds a transaction open.
class TaskFold {
 public:
  TaskFold(ViewFile& file, FrameSource& frames);

  struct FoldedEvent {
    TaskState before;
    GroupId queue_group;
  };

  /// Returns nullopt if the event is skipped because a cleanup has removed an earlier one of its task. The
  /// Removal then follows.
  std::optional<FoldedEvent> fold_event(const Frame& frame);
  void fold(const schema::LogChunk& chunk, Position position);

  struct RemovedTask {
    TaskState state;
    GroupId queue_group;
  };
  /// Returns nullopt if no event of the task was folded.
  std::optional<RemovedTask> remove_task(TaskId id);

  /// Writes the rows of finished tasks, if there are many.
  void write_finished_tasks();
  void write();

  std::size_t changed_task_count() const { return changed_.size(); }
  const GroupCounts& counts() const { return counts_; }
  GroupCounts& counts() { return counts_; }
  FailureIndexWriter& failures() { return failures_; }

 private:
  void write_rows(bool (*is_due)(const ChangedTask&));
  ChangedTask& cache_task(TaskId id, const ChangedTask& task);
  ChangedTask* find_task(TaskId id);
  void require_removed_predecessor(TaskId id, Position position);
  void delete_labels(ChangedTask& task, bool (*is_deleted)(LabelHash));

  ViewFile& file_;
  FrameSource& frames_;
  GroupCounts counts_;
  CountAggregateWriter aggregates_;
  TaskRows rows_;
  LabelWriter labels_{file_};
  FailureIndexWriter failures_;
  std::deque<ChangedTask> changed_;
  /// An estimate of the finished tasks in `changed_`.
  std::size_t finished_count_ = 0;
  absl::flat_hash_map<TaskId, ChangedTask*> changed_by_id_;
};

}  // namespace waybill
