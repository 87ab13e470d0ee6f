// Applies a TaskFilter to events, using only the journal.
#pragma once

#include <string>

#include <absl/container/flat_hash_map.h>

#include "events/journal/journal.hpp"
#include "projections/task_status/task_filter.hpp"

namespace waybill {

/// An event matches if its task matched immediately after it. Pass each task's events in order.
class EventFilter {
 public:
  explicit EventFilter(TaskFilter filter) : filter_(std::move(filter)) {}

  /// `frame` holds an event, and must not point into a buffer of `journal`.
  bool matches(const Frame& frame, JournalReader& journal);

 private:
  /// The filtered fields that not every event repeats.
  struct TaskHistory {
    bool spec_matches = false;
    /// Unset if the task has had no failure.
    std::optional<bool> failure_matches;
    bool was_aborted = false;
    std::string node;
    /// For an Erased: the time of the preceding event.
    std::optional<Timestamp> end_time;
  };

  TaskHistory read_task_history(const Frame& frame, JournalReader& journal) const;

  TaskFilter filter_;
  absl::flat_hash_map<TaskId, TaskHistory> unfinished_;
};

}  // namespace waybill
