// Maintains and scans the tables `failure_blocks` and `failure_signatures`, which have an entry for each task
// that has ever failed and is not erased.
//
// They have the only text of tasks in the views. A full-text index would spread each message over many pages,
// which is slower to write and cannot be erased; a block has it once.
#pragma once

#include <utility>

#include <absl/container/btree_map.h>
#include <absl/functional/function_ref.h>

#include "projections/state_store/count_aggregates.hpp"
#include "projections/state_store/failure_block.hpp"

namespace waybill {

/// The caller holds a transaction open.
class FailureIndexWriter {
 public:
  explicit FailureIndexWriter(ViewFile& file) : file_(file) {}

  /// For each event of a task with `has_failure`. `task` and `group` are those after the event.
  void fold_event(const schema::Event& event, const TaskState& task, GroupId group);
  void remove_task(TaskId id);
  void write();
  /// Whether a task's message was erased or removed since the last call.
  bool consume_removal_flag() { return std::exchange(has_removed_message_, false); }

 private:
  struct EntryChange {
    FailureEntry entry;
    /// Case-folded. If it is unset, the stored message and `failure_group` remain.
    std::optional<std::string> message;
    bool is_removed = false;
  };
  using EntryChanges = absl::btree_map<TaskId, EntryChange>;

  /// Applies `change`, and the later changes of the same block. Returns the first change of the next block.
  EntryChanges::iterator update_block(EntryChanges::iterator change);

  ViewFile& file_;
  EntryChanges changes_;
  std::size_t pending_message_bytes_ = 0;
  bool has_removed_message_ = false;
};

/// Visits, in order of id, the entries in `range` whose message contains `search_text`, which is case-folded
/// and may be empty. Stops, and returns false, when `visit` returns false.
bool scan_failures(ViewFile& file, std::string_view search_text, IdRange range, bool is_descending,
                   absl::FunctionRef<bool(const FailureEntry&)> visit);

/// Throws CorruptViewsError unless both files have the same entries, and every signature of `stored` is
/// correct. The boundaries of their blocks may differ.
void compare_failure_indexes(ViewFile& stored, ViewFile& replayed);

}  // namespace waybill
