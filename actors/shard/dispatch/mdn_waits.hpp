// Suspends an AS2 delivery until its asynchronous MDN arrives, or its deadline passes. Either is the outcome
// of the attempt that sent the message.
#pragma once

#include "actors/shard/state/task_lifecycle.hpp"

namespace waybill {

struct MdnWaits {
  const ShardTime& time;
  CommitLog& log;
  TaskTable& tasks;
  TaskLifecycle& lifecycle;

  /// Adds what `report` says about an MDN to the attempt's outcome.
  void complete_outcome(const schema::ReportT& report, command::CompleteAttempt& outcome) const;
  /// For a suspended delivery. Applies an MDN that arrived before the partner's HTTP reply. Returns whether
  /// there was one.
  bool apply_early_mdn(ActiveTask& task) const;
  Reply handle_mdn(const Request& request, const schema::ReceiveMdnT& body) const;
  /// Does nothing unless the delivery is suspended and its deadline has passed.
  void handle_deadline(ActiveTask& task) const;

 private:
  /// What follows the latest Attempted of the task's current run. Each may be 0.
  struct AttemptEvents {
    Position suspended = 0;
    /// The payload of an early MDN.
    Position mdn = 0;
  };

  AttemptEvents find_attempt_events(const TaskState& task) const;
  /// `mdn_at` is 0 unless `mdn` is stored already. Returns whether the MDN decided the attempt's outcome.
  bool apply_mdn(ActiveTask& task, Position suspended, const std::string& mdn, Position mdn_at) const;
  void complete_attempt(ActiveTask& task, Position suspended, command::CompleteAttempt outcome) const;
};

}  // namespace waybill
