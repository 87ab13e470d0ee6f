// Selects the shards of a request by its domain's placement.
#pragma once

#include "actors/node/partitioned_claim.hpp"

namespace waybill {

/// Each loop has one, which only that loop uses.
class PartitionRouter {
 public:
  PartitionRouter(Node& node, const NodeContext& context, Loop& loop)
      : node_(node), context_(context), claims_(node, context.clock, loop) {}

  void send_request(Request request, ReplyHandler reply);

 private:
  Node& node_;
  const NodeContext& context_;
  PartitionedClaims claims_;
  /// Spreads the requests that have no key.
  std::uint64_t turn_ = 0;
};

}  // namespace waybill
