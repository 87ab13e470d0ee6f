// How the views report that they have passed a Redaction.
#pragma once

#include <functional>

#include "events/commit/ids.hpp"

namespace waybill {

/// The views have committed the Redactions of `shard` up to commit `last`, and need none of their frames any
/// more. Called on the projector's thread, and while the views open. Must not block.
using RedactionListener = std::function<void(ShardId shard, CommitNumber last)>;

}  // namespace waybill
