// Reads a source's topic into its domain's home shard, from the stored offsets until anything unexpected
// happens. Every recovery is a new session.
#pragma once

#include <functional>
#include <map>

#include "events/commit/ids.hpp"
#include "tools/server/engine/sources/source_monitor.hpp"
#include "tools/server/engine/sources/source_settings.hpp"

namespace waybill {

class AccountCache;
class Node;

/// What the sessions of one source share.
struct SourceContext {
  const SourceSettings& settings;
  /// The consumer group that receives copies of the offsets.
  std::string group;
  Node& node;
  const AccountCache& accounts;
  const Clock& clock;
  SourceMonitor& monitor;
  /// By partition, the stored positions that belong to an earlier topic of the same name.
  std::map<std::int32_t, schema::SourceOffset> replaced_offsets;
};

/// Blocks. Returns when `should_continue` is false or a new session is needed, and throws on a failure.
void run_source_session(SourceContext& context, ShardId shard, const std::function<bool()>& should_continue);

}  // namespace waybill
