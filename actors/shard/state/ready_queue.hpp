// The tasks of one dispatch queue that can start now, in dispatch order.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include <absl/container/btree_set.h>

#include "actors/shard/state/fairness_queue.hpp"

namespace waybill {

/// `spec` may be null unless the task `has_constraints`.
class ReadyQueue {
 public:
  void insert(const TaskState& task, const schema::TaskSpec* spec) {
    if (has_key(spec)) return get_fairness_queue().insert(ReadyPosition::of(task), *spec);
    auto& positions = has_affinity(spec) ? by_affinity_[Affinity::of(*spec)] : unrestricted_;
    positions.insert(positions.end(), ReadyPosition::of(task));
  }

  void erase(const TaskState& task, const schema::TaskSpec* spec) {
    if (has_key(spec)) {
      if (keyed_) keyed_->erase(ReadyPosition::of(task), *spec);
      release_fairness_queue();
    } else if (!has_affinity(spec)) {
      unrestricted_.erase(ReadyPosition::of(task));
    } else if (const auto positions = by_affinity_.find(Affinity::of(*spec));
               positions != by_affinity_.end()) {
      positions->second.erase(ReadyPosition::of(task));
      if (positions->second.empty()) by_affinity_.erase(positions);
    }
  }

  /// For a task whose spec cannot be read.
  void drop(const ReadyPosition& position) {
    unrestricted_.erase(position);
    for (auto& [affinity, positions] : by_affinity_) positions.erase(position);
    std::erase_if(by_affinity_, [](const auto& positions) { return positions.second.empty(); });
    if (keyed_) keyed_->drop(position);
  }

  /// 0 is no limit.
  void set_concurrency_per_key(std::uint32_t limit) {
    concurrency_per_key_ = limit;
    if (keyed_) keyed_->set_concurrency_per_key(limit);
  }
  /// Counts an attempt that begins (1) or ends (-1).
  void add_running(const TaskState& task, const schema::TaskSpec& spec, int delta) {
    if (!keyed_ && !spec.fairness_key()) return;
    get_fairness_queue().add_running(ReadyPosition::of(task), spec, delta);
    release_fairness_queue();
  }
  bool is_key_at_limit(std::string_view key) const { return keyed_ && keyed_->is_at_limit(key); }

  /// Ignores the tasks whose fairness key is at its limit.
  bool empty() const {
    return unrestricted_.empty() && by_affinity_.empty() && !(keyed_ && keyed_->has_startable_tasks());
  }
  /// Counts the tasks of one affinity as one.
  std::size_t estimate_size() const {
    return unrestricted_.size() + by_affinity_.size() + (keyed_ ? keyed_->task_count() : 0);
  }
  bool has_affinity_tasks() const {
    return !by_affinity_.empty() || (keyed_ && keyed_->has_affinity_tasks());
  }

  std::optional<ReadyPosition> find_first(const Claimant& claimant) const {
    std::optional<ReadyPosition> best;
    if (!unrestricted_.empty()) best = *unrestricted_.begin();
    for (const auto& [affinity, positions] : by_affinity_) {
      if (affinity.allows(claimant) && (!best || *positions.begin() < *best)) best = *positions.begin();
    }
    return keyed_ ? keyed_->find_first(claimant, best) : best;
  }

  /// These two are for deliveries, which have no affinity and no fairness key.
  bool contains(const TaskState& task) const { return unrestricted_.contains(ReadyPosition::of(task)); }
  /// Wraps around to the first.
  std::optional<ReadyPosition> find_first_after(const ReadyPosition& position) const {
    const auto next = unrestricted_.upper_bound(position);
    return next != unrestricted_.end() ? *next : find_first({});
  }

 private:
  static bool has_key(const schema::TaskSpec* spec) { return spec && spec->fairness_key(); }
  static bool has_affinity(const schema::TaskSpec* spec) {
    return spec && !spec->partner() && (spec->target_node() || spec->avoid_worker());
  }

  FairnessQueue& get_fairness_queue() {
    if (!keyed_) keyed_ = std::make_unique<FairnessQueue>(concurrency_per_key_);
    return *keyed_;
  }
  void release_fairness_queue() {
    if (keyed_ && keyed_->is_unused()) keyed_.reset();
  }

  absl::btree_set<ReadyPosition> unrestricted_;
  std::map<Affinity, absl::btree_set<ReadyPosition>> by_affinity_;
  /// Null unless a job with a fairness key is ready or running.
  std::unique_ptr<FairnessQueue> keyed_;
  std::uint32_t concurrency_per_key_ = 0;
};

}  // namespace waybill
