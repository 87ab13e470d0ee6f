// Checks the guarantees that span the shards of a partitioned service. JournalAudit checks idempotency keys
// across all shards, and that a rejected batch stored nothing.
#pragma once

#include <set>

#include "actors/requests.hpp"
#include "tests/simulation/history.hpp"
#include "tests/simulation/world.hpp"

namespace waybill::simulation {

class PartitionAudit {
 public:
  PartitionAudit(World& world, History& history) : world_(world), history_(history) {}

  /// The history must include `commit`.
  void check_commit(const Commit& commit);
  /// Call after each step. Claims guarantee less while a shard is unreachable.
  void check_step(bool are_all_shards_reachable);

  /// Call when a node receives a client's request.
  void record_request(const Request& request);
  /// Call when a node loses a peer's reply to a part of the request `by`.
  void record_peer_failure(const std::string& by);
  void check_reply(const Request& request, const Reply& reply);

 private:
  /// A task and the `seq` of one of its events.
  using EventId = std::pair<TaskId, std::uint32_t>;
  /// The domain, the worker and the `claim_id`.
  using ClaimId = std::tuple<std::string, std::string, std::string>;

  /// What the requests with one ClaimId share.
  struct ClaimRecord {
    /// `outage_step_count_` at the first request.
    std::size_t outage_step_count = 0;
    std::size_t pending_count = 0;
    /// Two of its requests overlapped, or one lost a peer's reply.
    bool is_exempt = false;
    /// The end of the first lease of each attempt that it started.
    std::map<EventId, Timestamp> lease_ends;
  };
  struct PendingClaim {
    ClaimId id;
    std::string service;
    std::size_t peer_failure_count = 0;
    bool is_check_scheduled = false;
  };

  void check_placement(const TaskRecord& task);
  void check_mediation(const TaskRecord& task);
  void record_disposal(const std::string& by, std::uint64_t token);
  const TaskRecord* find_claimable_task(const PendingClaim& claim) const;
  void schedule_waiting_check(const std::string& by, const TaskRecord& task);

  World& world_;
  History& history_;
  std::size_t outage_step_count_ = 0;
  std::map<ClaimId, ClaimRecord> claims_;
  /// By the request's `by`.
  std::map<std::string, PendingClaim> pending_claims_;
  /// The attempts that were running when a reply to their claim omitted them.
  std::set<EventId> omitted_attempts_;
  /// The `by` of a claim, and the token of each attempt that it has delivered or returned.
  std::set<std::pair<std::string, std::uint64_t>> disposed_attempts_;
};

}  // namespace waybill::simulation
