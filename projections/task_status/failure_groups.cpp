#include "projections/task_status/failure_groups.hpp"

#include <algorithm>

#include "projections/task_status/task_search.hpp"

namespace waybill {

FailureGroups query_failure_groups(TaskReader& reader, const TaskFilter& filter, std::size_t limit) {
  FailureGroups result;
  std::vector<FailureGroup>& groups = result.largest;
  // GroupTable interns names, so the address of a domain's name identifies it.
  absl::flat_hash_map<std::pair<FailureGroupId, const void*>, std::size_t> indexes;
  TaskSearch(reader.file(), reader.frames(), filter).for_each_failure([&](const FailureEntry& entry) {
    const TaskGroup& task_group = reader.file().get_group(entry.group);
    const auto [index, is_new] =
        indexes.try_emplace({entry.failure_group, task_group.domain.data()}, groups.size());
    if (is_new) groups.push_back({.id = entry.failure_group, .domain = task_group.domain});
    FailureGroup& group = groups[index->second];
    ++group.task_count;
    ++group.counts[task_group.status];
    group.last_updated_at = std::max(group.last_updated_at, entry.updated_at);
    group.newest_task = std::max(group.newest_task, entry.task);
    ++result.task_count;
    return true;
  });
  result.group_count = groups.size();
  limit = std::min(limit, groups.size());
  std::ranges::partial_sort(
      groups, groups.begin() + static_cast<std::ptrdiff_t>(limit), std::greater{},
      [](const FailureGroup& group) { return std::pair(group.task_count, group.newest_task); });
  groups.resize(limit);
  return result;
}

}  // namespace waybill
