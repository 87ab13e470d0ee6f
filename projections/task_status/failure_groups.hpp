// Counts the matching tasks by the pattern of their last failure's message.
#pragma once

#include <vector>

#include "projections/task_status/task_reader.hpp"

namespace waybill {

struct FailureGroup {
  FailureGroupId id = 0;
  /// Valid as long as the reader is.
  std::string_view domain;
  std::int64_t task_count = 0;
  StatusCounts counts;
  Timestamp last_updated_at = 0;
  TaskId newest_task = 0;
};

struct FailureGroups {
  /// Largest first.
  std::vector<FailureGroup> largest;
  /// These two include the groups that `largest` omits.
  std::size_t group_count = 0;
  std::int64_t task_count = 0;
};

/// No group spans two domains, since a bulk action applies to one.
FailureGroups query_failure_groups(TaskReader& reader, const TaskFilter& filter, std::size_t limit);

}  // namespace waybill
