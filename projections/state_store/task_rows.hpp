// Reads and writes task rows in batches, because starting a statement costs SQLite more than a row does.
#pragma once

#include <span>
#include <vector>

#include "projections/state_store/count_aggregates.hpp"

namespace waybill {

/// The pending contents of a task's row.
struct ChangedTask {
  TaskState state;
  GroupId group = 0;
  /// The group in the stored row, if there is one.
  std::optional<GroupId> stored_group;
  bool removed = false;
  LabelHashes labels;
};

/// Nothing else may write the table.
class TaskRows {
 public:
  explicit TaskRows(ViewFile& file);

  /// Returns null if the row does not exist. The result is valid until the next call. Fastest with ascending
  /// ids, as when a backlog is processed.
  const ChangedTask* read(TaskId id);
  /// `tasks` must be sorted by id.
  void write(std::span<const ChangedTask* const> tasks);

 private:
  struct Statements {
    Statement single_row, multi_row;
  };

  static Statements prepare(ViewFile& file, std::string_view on_conflict);
  static void write_batches(Statements& statements, std::span<const ChangedTask* const> tasks);

  ViewFile& file_;
  Statements insert_, update_;
  /// The rows that follow the last cache miss.
  std::vector<ChangedTask> prefetched_rows_;
  std::size_t cache_hit_count_ = 0;
};

}  // namespace waybill
