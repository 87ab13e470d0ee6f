// Executes the commands of events/partner: appends each change, applies it, and updates the dispatch queue.
#pragma once

#include "actors/shard/state/alert_digests.hpp"
#include "actors/shard/state/commit_log.hpp"
#include "actors/shard/state/dispatch_queues.hpp"

namespace waybill {

struct PartnerChanges {
  const ShardTime& time;
  CommitLog& log;
  DispatchQueues& queues;
  AlertDigests& alerts;

  /// A hold takes effect at once. The tasks' statuses follow in slices.
  void execute(DispatchQueue& queue, const PartnerCommand& command, std::string_view by = by_server) const;
  /// Schedules the reconciliation of the partner's task statuses with its hold and its delivery queue.
  void start_reconciliation(DispatchQueue& queue) const;
  /// Raises the alert for an AS2 certificate that expires soon, or schedules a wake-up for it.
  void check_certificates(DispatchQueue& queue) const;
};

}  // namespace waybill
