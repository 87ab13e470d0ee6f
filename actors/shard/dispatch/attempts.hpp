// Starts and ends attempts, and keeps their leases.
#pragma once

#include "actors/shard/state/task_lifecycle.hpp"

namespace waybill {

/// Identifies a claim that can be repeated. 0 for an empty `claim_id`.
std::uint64_t compute_claim_key(std::string_view domain, std::string_view worker, std::string_view claim_id);

struct Attempts {
  const NodeSettings& settings;
  const ShardTime& time;
  CommitLog& log;
  TaskTable& tasks;
  LeaseTable& leases;
  TaskLifecycle& lifecycle;
  const PartnerChanges& partner_changes;
  WorkflowHistories& histories;

  /// Starts an attempt of a ready task. Null if its frames or its document are corrupt; it has then left the
  /// ready queue.
  std::unique_ptr<schema::AttemptT> start_attempt(DispatchQueue& queue, const ReadyPosition& position,
                                                  command::Attempt command, std::string_view by) const;
  /// Starts a full lease for the task's latest Attempted.
  void grant_lease(const ActiveTask& task) const;
  /// For a report, or a repeated claim, of the task's executor.
  void renew_lease(TaskId task) const;
  void renew_all_leases() const;
  /// Renews the leases that the claim with this key took, and returns their attempts.
  std::vector<std::unique_ptr<schema::AttemptT>> repeat_claim(std::uint64_t claim_key) const;

  void complete_attempt(ActiveTask& task, command::CompleteAttempt outcome, std::string_view by) const;
  /// Executes an Interrupt or a Resubmit, and notifies the local executor if it has the attempt.
  Rejection interrupt_task(ActiveTask& task, Command command, std::string_view by) const;

  /// Handles at most `count_max` leases whose deadline has come.
  void handle_due_leases(std::size_t count_max) const;
  /// The restart replay's last step: aborts the attempts that an earlier incarnation of a node was running.
  void abort_orphans(const schema::AbortOrphansT& request) const;

 private:
  std::unique_ptr<schema::AttemptT> prepare_attempt(const Task& task, bool is_workflow) const;
  void apply_delivery_outcome(const ActiveTask& task, command::CompleteAttempt& outcome) const;
  void stop_local_executor(TaskId task, StopReason reason) const;
  /// For an attempt whose executor has not reported.
  void terminate_attempt(ActiveTask& task, schema::ReportStatus result, std::string message) const;
  /// Returns how long the attempt is known to have run, which excludes any downtime of its executor or the
  /// server.
  Millis compute_confirmed_run_time(const TaskState& task, const Lease& lease) const;
  void handle_lease_deadline(TaskId id) const;
};

}  // namespace waybill
