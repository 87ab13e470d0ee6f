// Keeps the claims that wait for work, and starts attempts for them.
#pragma once

#include <map>
#include <set>

#include "actors/shard/dispatch/attempts.hpp"
#include "actors/shard/dispatch/delivery_queues.hpp"
#include "actors/shard/dispatch/recent_keys.hpp"
#include "actors/shard/dispatch/recent_workers.hpp"

namespace waybill {

class Claims {
 public:
  Claims(const ShardTime& time, CommitLog& log, const TaskLookup& tasks, DispatchQueues& queues,
         const DeliveryQueues& delivery_queues, const Attempts& attempts)
      : time_(time),
        log_(log),
        tasks_(tasks),
        queues_(queues),
        delivery_queues_(delivery_queues),
        attempts_(attempts) {}

  /// The claim is served just before the next commit, so that it gets every task that has arrived by then.
  /// Moves from `reply` unless it throws a RequestError.
  void add(const Request& request, schema::ClaimT claim, ReplyHandler& reply);
  void cancel(std::uint64_t waiter);
  /// Serves the new claims and those that wait for `dirty_queues`, and ends those whose wait is over.
  void serve(const std::vector<DispatchQueue*>& dirty_queues);
  /// On the steady clock.
  std::optional<Millis> get_next_deadline() const;

  /// Whether a claim for the service is waiting, or has recently ended.
  bool has_worker(std::string_view domain, std::string_view service) const;
  /// The workers of such claims. An empty `domain` or `service` selects all.
  std::vector<std::unique_ptr<schema::ServiceWorkerT>> list_workers(std::string_view domain,
                                                                    std::string_view service) const;

  /// Ends the claims that came through `node` with an empty reply, and rejects later ones.
  void drain_node(std::string node);
  void end_all();

 private:
  using Serial = std::uint64_t;
  struct PendingClaim {
    std::string domain, by;
    schema::ClaimT claim;
    ReplyHandler reply;
    Millis deadline = 0;
    /// Its keys in `by_source_`.
    std::vector<std::string> sources;
  };

  /// Returns true if an earlier request with the same key took attempts, and has answered with those.
  bool answer_repeat(std::uint64_t claim_key, ReplyHandler& reply);
  std::vector<DispatchQueue*> list_queues(const PendingClaim& pending) const;
  Claimant make_claimant(DispatchQueue& queue, const PendingClaim& pending);
  bool can_start(DispatchQueue& queue);
  void serve_source(DispatchQueue& queue, const std::string& source);
  void try_serve(Serial serial);
  ReplyHandler remove(Serial serial);

  const ShardTime& time_;
  CommitLog& log_;
  const TaskLookup& tasks_;
  DispatchQueues& queues_;
  const DeliveryQueues& delivery_queues_;
  const Attempts& attempts_;

  Serial last_serial_ = 0;
  std::map<Serial, PendingClaim> pending_;
  std::vector<Serial> new_claims_;
  std::set<std::pair<std::string, Serial>> by_source_;
  std::set<std::pair<Millis, Serial>> deadlines_;
  /// Counts the attempts that claims have started, for round-robin.
  std::uint64_t served_count_ = 0;
  std::optional<std::string> draining_node_;
  /// See `Claim.is_first_of_several`.
  RecentKeys passed_claim_keys_;
  RecentWorkers recent_workers_;
};

}  // namespace waybill
