// The ready jobs of one service that have a fairness key. The keys of one priority are served round-robin,
// and the jobs without a key count as one more key.
#pragma once

#include <map>
#include <optional>
#include <string>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "actors/shard/state/ready_position.hpp"

namespace waybill {

class FairnessQueue {
 public:
  /// `concurrency_per_key` 0 is no limit.
  explicit FairnessQueue(std::uint32_t concurrency_per_key) : concurrency_per_key_(concurrency_per_key) {}
  void set_concurrency_per_key(std::uint32_t limit);

  void insert(const ReadyPosition& position, const schema::TaskSpec& spec);
  void erase(const ReadyPosition& position, const schema::TaskSpec& spec);
  /// For a task whose spec cannot be read.
  void drop(const ReadyPosition& position);
  /// Counts an attempt that begins (1) or ends (-1), also of a job without a key. One that begins moves its
  /// key to the end of the rotation.
  void add_running(const ReadyPosition& position, const schema::TaskSpec& spec, int delta);

  /// `unkeyed` is the first job without a key that `claimant` may take.
  std::optional<ReadyPosition> find_first(const Claimant& claimant,
                                          std::optional<ReadyPosition> unkeyed) const;
  bool is_at_limit(std::string_view key) const;
  bool has_startable_tasks() const { return !rotation_.empty(); }
  /// Includes the jobs of the keys that are at their limit.
  std::size_t task_count() const { return task_count_; }
  bool has_affinity_tasks() const { return affinity_subqueue_count_ > 0; }
  /// Whether no job with a key is ready or running.
  bool is_unused() const { return subqueues_.empty() && running_counts_.empty(); }

 private:
  struct SubqueueId {
    std::string key;
    std::int64_t priority = 0;
    Affinity affinity;

    auto operator<=>(const SubqueueId&) const = default;
  };
  struct Subqueue {
    /// Among the subqueues of one priority, the lowest goes first.
    std::uint64_t sequence = 0;
    absl::btree_set<ReadyPosition> positions;
  };
  using Subqueues = std::map<SubqueueId, Subqueue>;

  static SubqueueId make_id(const ReadyPosition& position, const schema::TaskSpec& spec) {
    return {std::string(to_view(spec.fairness_key())), position.priority, Affinity::of(spec)};
  }
  /// Returns the next subqueue.
  Subqueues::iterator erase_position(Subqueues::iterator subqueue, const ReadyPosition& position);
  /// Adds the subqueue to the rotation, or removes it if its key is at the limit.
  void update_rotation(Subqueues::iterator subqueue);
  void remove_from_rotation(Subqueues::iterator subqueue);
  bool has_rotation(std::int64_t priority) const;

  std::uint32_t concurrency_per_key_;
  Subqueues subqueues_;
  /// The subqueues that may start a job, by priority and sequence.
  absl::btree_map<std::pair<std::int64_t, std::uint64_t>, Subqueues::iterator> rotation_;
  /// The sequence of the jobs without a key, for the priorities in `rotation_`. They go first if they have
  /// none.
  absl::btree_map<std::int64_t, std::uint64_t> unkeyed_sequences_;
  std::map<std::string, std::uint32_t, std::less<>> running_counts_;
  std::uint64_t last_sequence_ = 0;
  std::size_t task_count_ = 0, affinity_subqueue_count_ = 0;
};

}  // namespace waybill
