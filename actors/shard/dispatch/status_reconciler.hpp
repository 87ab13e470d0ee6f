// Updates the statuses of a partner's waiting tasks in slices, after its hold, delivery queue or rate limit
// has changed.
#pragma once

#include "actors/shard/state/task_lifecycle.hpp"

namespace waybill {

/// Statuses wait while the state store lags by more, so that a million of them delay no read and no
/// submission.
inline constexpr std::size_t reconcile_lag_bytes_max = 1 << 20;
inline constexpr Millis reconcile_pause_ms = 5;

struct StatusReconciler {
  const ShardTime& time;
  const StateStore& state_store;
  TaskTable& tasks;
  DispatchQueues& queues;
  TaskQueueing& queueing;
  TaskLifecycle& lifecycle;
  const PartnerChanges& partner_changes;

  /// Ends a hold that has expired, and updates at most `count_max` tasks.
  void reconcile_statuses(DispatchQueue& queue, std::size_t count_max) const;

 private:
  void reconcile_next_task(DispatchQueue& queue) const;
};

}  // namespace waybill
