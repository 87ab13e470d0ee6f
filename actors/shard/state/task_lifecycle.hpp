// The one way to change a task: executes a command, and updates the shard's queues and indexes for its event.
#pragma once

#include <random>

#include "actors/shard/state/acknowledgement_index.hpp"
#include "actors/shard/state/leases.hpp"
#include "actors/shard/state/partner_changes.hpp"
#include "actors/shard/state/task_index.hpp"
#include "actors/shard/state/task_queueing.hpp"
#include "actors/shard/state/task_relations.hpp"
#include "actors/shard/state/workflow_histories.hpp"

namespace waybill {

class TaskLifecycle {
 public:
  struct Dependencies {
    const ShardTime& time;
    CommitLog& log;
    TaskTable& tasks;
    TaskIndex& index;
    DispatchQueues& queues;
    TaskQueueing& queueing;
    LeaseTable& leases;
    TaskRelations& relations;
    ReevaluationQueue& reevaluations;
    const PartnerChanges& partner_changes;
    WorkflowHistories& histories;
    AlertDigests& alerts;
    AcknowledgementIndex& acknowledgements;
  };

  TaskLifecycle(const Dependencies& dependencies, std::uint64_t jitter_seed)
      : shard_(dependencies), random_(jitter_seed) {}

  Rejection execute(ActiveTask& task, Command command, std::string_view by = by_server);
  /// The defaults in `create` are filled in, and its payloads are stored.
  void create_task(command::Create create, std::string_view by);
  /// An inbound task is in no queue, so it accepts no command between these two. `end_inbound_task` records
  /// one attempt on `node`, which succeeds if `failure` is empty.
  Task create_inbound_task(command::Create create, std::string_view by);
  void end_inbound_task(ActiveTask& task, std::string_view node, std::string failure);
  /// These two are for a finished task, which is in no queue.
  void erase_task(ActiveTask& task, std::string_view by);
  void track_acknowledgement(ActiveTask& task, command::TrackAcknowledgement command);

  /// Updates a waiting task's status to match the hold and the delivery queue of its dispatch queue.
  void reconcile_status(ActiveTask& task);
  /// Fails a waiting task and, if it is an agent, its steps.
  void fail_unstarted(ActiveTask& task, command::FailUnstarted command);
  /// For an awaited child that has ended. Does nothing if its parent has ended too.
  void signal_parent(const Task& child);
  void reevaluate_children(TaskId parent,
                           Reevaluation::Reason reason = Reevaluation::Reason::relation_changed);

 private:
  /// Also keeps the AcknowledgementIndex up to date.
  Rejection send_command(ActiveTask& task, Command&& command, CommandContext&& context);
  void send_to_finished_task(ActiveTask& task, Command command, std::string_view by);
  void handle_event(ActiveTask& task, const TaskState& before, std::string_view by);
  void handle_task_end(ActiveTask& task, const TaskState& before, std::string_view by);
  void raise_failure_alert(const ActiveTask& task) const;

  Dependencies shard_;
  std::mt19937_64 random_;
};

}  // namespace waybill
