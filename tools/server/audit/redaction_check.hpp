// Checks that a journal lacks only what its Redactions order. The hashes alone would let anyone remove a
// frame.
#pragma once

#include <vector>

#include "events/commit/commit.hpp"

namespace waybill::audit {

/// For one shard.
class RedactionCheck {
 public:
  /// Call it with every commit, in order. Throws CorruptionError if a FormatBarrier does not match.
  void add_commit(const CommitPtr& commit);
  /// For a commit after the last that is checked. A running server may already have applied its Redactions.
  void add_orders(const Commit& commit);
  /// Throws CorruptionError, naming the first frame that was removed or erased without an order.
  void finish(ShardId shard);

 private:
  std::vector<PositionRange> removed_, ordered_removals_;
  std::vector<Position> erased_, ordered_erasures_;
  Sha256 format_1_digest_{};
  /// The first redacted format 1 commit that no FormatBarrier has covered yet, or 0.
  CommitNumber unproven_commit_ = 0;
};

}  // namespace waybill::audit
