// Which tasks a cleanup may remove.
#pragma once

#include <functional>
#include <span>

#include "events/task/lookup.hpp"

namespace waybill {

struct RemovalRequest {
  std::string_view domain;
  /// In ascending order, so that a parent comes before its children.
  std::span<const TaskId> candidates;
  /// Only tasks that ended at or before this time.
  Timestamp ended_by = 0;
  Timestamp now = 0;
  /// Earlier requests of the same cleanup removed nothing, so a parent counts as removed if it could be.
  bool is_dry_run = false;
  /// Whether an unfinished task names this one as its parent or in its `after`.
  std::function<bool(TaskId)> is_referenced;
};

/// Returns the candidates that may be removed.
std::vector<TaskId> decide_removal(const TaskLookup& tasks, const RemovalRequest& request);

}  // namespace waybill
