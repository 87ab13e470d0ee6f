// Serves a worker's claim from the shards of partitioned services.
//
// A claim takes its attempts from one shard, and a repeat must find them there. So it goes through these
// steps:
//
// 1. It claims from the shard that its `claim_id` selects. Under load that is all. A shard that has once
// passed
//    the claim on starts nothing here for a repeat.
// 2. It asks every shard whether it has attempts of an earlier try, or else any work.
// 3. It claims from those that have work, one at a time, and otherwise waits on all of them.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "actors/node/node.hpp"

namespace waybill {

/// Each loop has one, which only that loop uses.
class PartitionedClaims {
 public:
  PartitionedClaims(Node& node, const Clock& clock, Loop& loop);

  void start(ShardSet shards, Request request, ReplyHandler reply);
  /// Returns false if it has no claim with this `waiter`.
  bool cancel(std::uint64_t waiter);

 private:
  class Claim;

  void schedule_retry(std::shared_ptr<Claim> claim);

  Node& node_;
  const Clock& clock_;
  /// The waiting claims that could not reach one of their shards.
  std::vector<std::shared_ptr<Claim>> retrying_;
  std::unique_ptr<Timer> retry_timer_;
  absl::flat_hash_map<std::uint64_t, std::weak_ptr<Claim>> by_waiter_;
  std::uint64_t turn_ = 0;
  /// The claims that skipped an unavailable shard, and still wait for it to look for an earlier try.
  std::size_t late_probe_count_ = 0;
};

}  // namespace waybill
