// Submits tasks in a domain that has partitioned services.
#pragma once

#include "actors/node/node.hpp"

namespace waybill {

/// Call it on a loop. A batch that spans shards is validated by all of them before any stores its part. Tasks
/// without a key go to partition `turn`, modulo their count.
void send_partitioned_submit(Node& node, const Placement& placement, std::uint64_t turn, Request request,
                             ReplyHandler reply);

}  // namespace waybill
