// Finds tasks by the `tracking_keys` of their latest events: in memory until the state store has them. So a
// delivery that awaits its acknowledgement uses no memory.
#pragma once

#include <deque>
#include <vector>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "events/state_store/state_store.hpp"

namespace waybill {

class AcknowledgementIndex {
 public:
  explicit AcknowledgementIndex(StateStore& state_store) : state_store_(state_store) {}

  void load() { find_next_due({}); }
  /// `event` is the latest of `task`. Its keys replace the task's earlier ones.
  void update_task(const TaskState& task, const schema::Event& event);
  /// Evicts the entries that the state store has, up to the commit `applied`.
  void evict_applied(CommitNumber applied);

  /// The task with `key` whose id is nearest to `bound` in `direction`, excluding `bound`, or 0.
  TaskId find_task(std::uint64_t key, TaskId bound, Direction direction) const;
  /// A task that has a key that is a time up to `now`, or 0. The task may be returned again later.
  TaskId pop_due_task(Timestamp now);
  std::optional<Timestamp> get_next_due() const;

 private:
  struct RecentTask {
    CommitNumber commit = 0;
    std::vector<std::uint64_t> keys;
  };

  /// May return an entry beyond `last_key`. The limit saves skipping the outdated rows of other keys.
  std::optional<AcknowledgementEntry> find_entry(AcknowledgementEntry bound, std::uint64_t last_key,
                                                 Direction direction) const;
  void find_next_due(AcknowledgementEntry after);
  void erase_entries(TaskId task, const RecentTask& recent);

  StateStore& state_store_;
  absl::flat_hash_map<TaskId, RecentTask> recent_tasks_;
  absl::btree_set<AcknowledgementEntry> recent_entries_;
  /// Oldest first.
  std::deque<std::pair<CommitNumber, TaskId>> updates_;
  /// Every earlier entry has been popped.
  std::optional<AcknowledgementEntry> next_due_;
};

}  // namespace waybill
