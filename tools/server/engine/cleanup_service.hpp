// The built-in service that removes old tasks, so that a schedule can do it.
#pragma once

#include <memory>
#include <string>

#include "actors/executors/executor.hpp"
#include "events/support/json/value.hpp"
#include "tools/server/engine/bulk_operation.hpp"

namespace waybill {

/// Parses the service's input, or the body of POST /v1/cleanup. Throws a RequestError that names the field.
BulkRequest read_cleanup_request(json::Value settings, std::string domain, std::string by, Timestamp now);

/// Each attempt cleans up the domain of its task.
std::unique_ptr<Executor> make_cleanup_executor(const ShardAccess& shards, const Clock& clock);

}  // namespace waybill
