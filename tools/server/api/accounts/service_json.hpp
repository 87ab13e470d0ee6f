// Converts services from and to the API's JSON.
#pragma once

#include <set>

#include "actors/settings.hpp"
#include "events/account/placement.hpp"
#include "events/support/json/value.hpp"
#include "events/support/json/writer.hpp"
#include "projections/state_store/task_group.hpp"

namespace waybill::api {

/// All that is known of one service in one domain.
struct ServiceStatus {
  std::string domain, name;
  /// Null unless it is stored.
  std::shared_ptr<const Entity> stored;
  /// Null unless this node's configuration file has it for the domain.
  std::shared_ptr<const ServiceSettings> configured;
  PlacementPtr placement;
  StatusCounts counts;
  std::set<std::string> workers;
};

/// The fields of a PUT.
json::Names get_service_fields();
/// `object` has the fields of a policy, and may have `other_fields`. The configuration file has the same
/// syntax.
ServicePolicy read_service_policy(json::Value object, std::vector<std::string_view> other_fields);

/// Writes only what the journal has of a service: its settings and its hold.
void write_stored_service(JsonWriter& out, const Entity& service);
/// `threshold` is the node's.
void write_service(JsonWriter& out, const ServiceStatus& service, std::int64_t threshold);

}  // namespace waybill::api
