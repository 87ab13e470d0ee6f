// Applies a service's changed settings to its dispatch queue, and updates its jobs' statuses after a hold or
// a release.
#pragma once

#include <optional>

#include "actors/shard/state/task_lifecycle.hpp"

namespace waybill {

/// A dispatch queue has no list of a service's jobs, which would cost memory and time for each job. So this
/// scans all the waiting tasks of the shard, in slices.
class ServiceHolds {
 public:
  ServiceHolds(const StateStore& state_store, TaskTable& tasks, DispatchQueues& queues,
               TaskLifecycle& lifecycle)
      : state_store_(state_store), tasks_(tasks), queues_(queues), lifecycle_(lifecycle) {}

  /// Empty names select every service. A hold takes effect at once.
  void update_service(const std::string& domain, const std::string& name);
  void start_reconciliation() { cursor_ = 0; }
  /// Visits at most `count_max` tasks.
  void reconcile_statuses(std::size_t count_max);
  /// Nothing unless a scan is in progress.
  std::optional<Millis> get_next_slice_delay() const;

 private:
  void update_queue(DispatchQueue& queue);
  void reconcile_task(TaskId id);

  const StateStore& state_store_;
  TaskTable& tasks_;
  DispatchQueues& queues_;
  TaskLifecycle& lifecycle_;
  /// The last task that the scan has visited.
  std::optional<TaskId> cursor_;
};

}  // namespace waybill
