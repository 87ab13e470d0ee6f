// Finds tasks by idempotency key, document, parent and cause of failure: in memory until the state store has
// them.
#pragma once

#include <deque>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "events/state_store/state_store.hpp"
#include "events/task/lookup.hpp"

namespace waybill {

class TaskIndex final : public TaskIndexLookup {
 public:
  explicit TaskIndex(StateStore& state_store) : state_store_(state_store) {}

  void add_task(const Task& created);
  void add_failure(TaskId cause, const TaskState& failed);
  /// Evicts the entries that the state store has, up to the commit `applied`.
  void evict_applied(CommitNumber applied);

  TaskId find_by_key(const std::string& scoped_key) const override;
  TaskId find_by_document(std::string_view domain, std::string_view document, TaskId before) const override;
  std::vector<TaskId> list_children(TaskId parent) const override;
  /// In ascending order. A task may have been restarted since.
  std::vector<TaskId> list_failed_by(TaskId cause) const;

 private:
  struct Entry {
    CommitNumber commit;
    TaskId task, parent;
    /// From `hash_scoped_key`, or 0.
    std::uint64_t key = 0;
    std::string document;
    TaskId failed_by = 0;
  };

  StateStore& state_store_;
  /// In the order of their commits.
  std::deque<Entry> entries_;
  absl::flat_hash_map<std::uint64_t, TaskId> keys_;
  absl::btree_set<std::pair<std::string, TaskId>> documents_;
  /// Parent and child; cause and failed task. A task can fail twice before the state store has the first
  /// failure.
  absl::btree_multiset<std::pair<TaskId, TaskId>> children_, failures_;
};

}  // namespace waybill
