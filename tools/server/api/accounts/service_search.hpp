// Finds the services that are stored, are in the configuration file, have tasks or have workers.
#pragma once

#include <map>
#include <optional>

#include "tools/server/api/accounts/service_json.hpp"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

/// Domain and name.
using ServiceKey = std::pair<std::string, std::string>;
using ServiceStatuses = std::map<ServiceKey, ServiceStatus>;

/// Selects the first `limit` services that follow `after`.
struct ServiceSelection {
  ServiceKey after;
  std::size_t limit = 1;
  std::optional<bool> held;
};

/// `find_services` needs it.
void add_service_count_query(ShardCalls& calls);

/// Finds the service that the call's path names, or without a name the `selection` from the call's domains.
/// Calls `done` inside `run_guarded` on the call's loop, unless it responds with an error.
void find_services(const CallPtr& call, ServiceSelection selection,
                   std::function<void(ServiceStatuses&)> done);

}  // namespace waybill::api
