// Finds out whether a domain, or one of its services, still holds anything.
#pragma once

#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

void add_content_query(ShardCalls& calls);

/// Calls `on_result` with a description of something that `shards` hold, or with an empty one. With a
/// `service`, only its tasks count.
void find_content(const CallPtr& call, ShardSet shards, const std::string& domain,
                  const std::optional<std::string>& service,
                  std::function<void(const std::string&)> on_result);

}  // namespace waybill::api
