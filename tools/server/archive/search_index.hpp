// Tells whether an archive file may have a task that matches a filter, without decompressing it.
#pragma once

#include <vector>

#include <absl/container/btree_set.h>

#include "events/commit/commit.hpp"
#include "projections/task_status/task_filter.hpp"

namespace waybill::archive {

struct SearchIndex {
  TaskId first_task = UINT64_MAX, last_task = 0;
  /// Hashes of the tasks' labels, services and partners. An erased label has none.
  absl::btree_set<std::uint32_t> keys;

  /// Adds the tasks that `commit` creates.
  void add_commit(const Commit& commit);
  bool may_match(const TaskFilter& filter) const;

  bool operator==(const SearchIndex&) const = default;
};

}  // namespace waybill::archive
