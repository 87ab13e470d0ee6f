// Starts the deliveries that this node sends itself.
#pragma once

#include "actors/shard/dispatch/attempts.hpp"
#include "actors/shard/dispatch/delivery_queues.hpp"

namespace waybill {

struct DeliveryDispatcher {
  const NodeSettings& settings;
  const ShardTime& time;
  CommitLog& log;
  const TaskLookup& tasks;
  DispatchQueues& queues;
  const ReevaluationQueue& reevaluations;
  DeliveryQueues& delivery_queues;
  const Attempts& attempts;

  /// Starts as many of the partner's deliveries as its limits allow, and visits at most `count_max` tasks.
  void dispatch_deliveries(DispatchQueue& queue, std::size_t count_max) const;
  /// The same for the jobs that post asynchronous MDNs. Does nothing for any other service.
  void dispatch_mdn_jobs(DispatchQueue& queue, std::size_t count_max) const;

 private:
  void continue_drain(DispatchQueue& queue, std::size_t count_max) const;
  bool can_probe(DispatchQueue& queue) const;
  bool can_send(DispatchQueue& queue) const;
  void start_delivery(DispatchQueue& queue, const ReadyPosition& position) const;
  void start_mdn_job(DispatchQueue& queue, const ReadyPosition& position) const;
  std::unique_ptr<schema::AttemptT> start_local_attempt(DispatchQueue& queue,
                                                        const ReadyPosition& position) const;
};

}  // namespace waybill
