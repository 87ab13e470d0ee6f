// Serializes the tasks that share a mediation key, in the order of their mediation sequence.
#pragma once

#include <algorithm>
#include <optional>

#include <absl/container/btree_set.h>

#include "events/commit/ids.hpp"
#include "events/task/keys.hpp"

namespace waybill {

/// Keys are scoped by domain and partner. Most keys have one task, so a holder has only one entry.
class Mediator {
 public:
  /// `holds_key` is for a task that acquired the key before the shard was loaded.
  void enter(TaskId task, SequenceId key, std::uint64_t mediation_sequence, bool holds_key) {
    add_waiter({key, mediation_sequence, task});
    if (holds_key) preempt(task);
  }

  /// Acquires the task's key if the key is free and the task is first. Also true if it holds or needs no key.
  bool try_acquire(TaskId task) {
    const auto waiter = waiters_by_task_.find(task);
    if (waiter == waiters_by_task_.end()) return true;
    if (find_first_waiter(waiter->key)->task != task || !holders_.insert(*waiter).second) return false;
    remove_waiter(*waiter);
    return true;
  }

  /// The holder of the key that this task waits for, or 0 if the key is free. nullopt if it waits for none.
  std::optional<TaskId> find_holder_for(TaskId task) const {
    const auto waiter = waiters_by_task_.find(task);
    return waiter == waiters_by_task_.end() ? std::nullopt : std::optional(get_holder(waiter->key));
  }
  /// These two return 0 if there is none.
  TaskId get_holder(SequenceId key) const {
    const auto holder = holders_.find(key);
    return holder == holders_.end() ? 0 : holder->task;
  }
  TaskId get_first(SequenceId key) const {
    const Entry* waiter = find_first_waiter(key);
    const auto holder = holders_.find(key);
    if (holder == holders_.end()) return waiter ? waiter->task : 0;
    // A task with a lower mediation sequence can join after the holder.
    return waiter ? std::min(*waiter, *holder).task : holder->task;
  }

  /// Assigns the key to a task that waits for it, whatever its mediation sequence.
  void preempt(TaskId task) {
    const Entry entry = *waiters_by_task_.find(task);
    remove_waiter(entry);
    if (const auto holder = holders_.find(entry.key); holder != holders_.end()) {
      add_waiter(*holder);
      holders_.erase(holder);
    }
    holders_.insert(entry);
  }

  /// Returns the task that is now first for the key, or 0.
  TaskId leave(TaskId task, SequenceId key) {
    if (const auto waiter = waiters_by_task_.find(task); waiter != waiters_by_task_.end()) {
      remove_waiter(*waiter);
    } else if (const auto holder = holders_.find(key); holder != holders_.end() && holder->task == task) {
      holders_.erase(holder);
    }
    return get_first(key);
  }

 private:
  struct Entry {
    SequenceId key = 0;
    std::uint64_t mediation_sequence = 0;
    TaskId task = 0;
    auto operator<=>(const Entry&) const = default;
  };

  /// Orders entries by one member, and finds them by its value.
  template <std::uint64_t Entry::* member>
  struct OrderBy {
    using is_transparent = void;
    bool operator()(const Entry& left, const Entry& right) const { return left.*member < right.*member; }
    bool operator()(const Entry& left, std::uint64_t right) const { return left.*member < right; }
    bool operator()(std::uint64_t left, const Entry& right) const { return left < right.*member; }
  };

  void add_waiter(Entry entry) {
    waiters_.insert(entry);
    waiters_by_task_.insert(waiters_by_task_.end(), entry);
  }
  void remove_waiter(Entry entry) {
    waiters_.erase(entry);
    waiters_by_task_.erase(entry);
  }
  /// Null if there is none.
  const Entry* find_first_waiter(SequenceId key) const {
    const auto waiter = waiters_.lower_bound(Entry{.key = key});
    return waiter != waiters_.end() && waiter->key == key ? &*waiter : nullptr;
  }

  absl::btree_set<Entry, OrderBy<&Entry::key>> holders_;
  /// These two have the same entries: the tasks that do not hold their key.
  absl::btree_set<Entry> waiters_;
  absl::btree_set<Entry, OrderBy<&Entry::task>> waiters_by_task_;
};

}  // namespace waybill
