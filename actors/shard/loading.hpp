// Restores a shard's unfinished tasks from the state store. This is the restart replay's second step: the
// state store has already applied the journal, and Attempts::abort_orphans follows.
#pragma once

#include "actors/shard/dispatch/attempts.hpp"
#include "actors/shard/dispatch/service_holds.hpp"

namespace waybill {

struct TaskLoader {
  StateStore& state_store;
  TaskTable& tasks;
  DispatchQueues& queues;
  TaskQueueing& queueing;
  TaskRelations& relations;
  ReevaluationQueue& reevaluations;
  const PartnerChanges& partner_changes;
  const Attempts& attempts;
  ServiceHolds& service_holds;

  /// Follows the loading of the shard's partners. Returns the unfinished inbound tasks, which it does not
  /// enqueue.
  std::vector<TaskId> load_tasks(Timestamp now) const;

 private:
  void load_task_with_spec(DispatchQueue& queue, const Task& task) const;
};

}  // namespace waybill
