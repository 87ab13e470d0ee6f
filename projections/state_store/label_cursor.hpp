// Reads the tasks that have a label, in order of id, from all runs of the label index.
#pragma once

#include "projections/state_store/label_runs.hpp"

namespace waybill {

class LabelCursor {
 public:
  LabelCursor(ViewFile& file, LabelHash label, IdRange range, bool is_descending = false)
      : LabelCursor(file, list_label_runs(file), label, range, is_descending) {}
  /// `runs` may omit those that lack the label.
  LabelCursor(ViewFile& file, std::vector<LabelRun> runs, LabelHash label, IdRange range, bool is_descending);

  /// Returns 0 after the last task.
  TaskId next();
  /// Skips the tasks before `id`, so pass ids in the cursor's order.
  bool contains(TaskId id);

 private:
  void fetch_tasks();
  void read_run(const LabelRun& run, IdRange& covered_range);

  ViewFile& file_;
  std::vector<LabelRun> runs_;
  std::int64_t label_;
  IdRange unread_range_;
  bool is_descending_;
  /// The next task is the last.
  std::vector<TaskId> tasks_;
};

}  // namespace waybill
