// The tasks to reevaluate because a related task has changed.
#pragma once

#include <deque>
#include <optional>

#include <absl/container/btree_set.h>

#include "events/commit/ids.hpp"

namespace waybill {

struct Reevaluation {
  enum class Reason { relation_changed, ancestor_interrupted, failure_obsolete, suspension_expired };
  TaskId task = 0;
  Reason reason = Reason::relation_changed;
};

class ReevaluationQueue {
 public:
  void push(TaskId task, Reevaluation::Reason reason = Reevaluation::Reason::relation_changed) {
    due_.push_back({task, reason});
  }
  /// The task may have ended by `time`.
  void push_at(TaskId task, Timestamp time) { delayed_.emplace(time, task); }

  void release_delayed(Timestamp now) {
    while (!delayed_.empty() && delayed_.begin()->first <= now)
      push(delayed_.extract(delayed_.begin()).value().second);
  }

  Reevaluation pop() {
    const Reevaluation next = due_.front();
    due_.pop_front();
    return next;
  }

  bool empty() const { return due_.empty(); }
  std::optional<Timestamp> get_next_delayed() const {
    return delayed_.empty() ? std::nullopt : std::optional(delayed_.begin()->first);
  }

 private:
  std::deque<Reevaluation> due_;
  absl::btree_set<std::pair<Timestamp, TaskId>> delayed_;
};

}  // namespace waybill
