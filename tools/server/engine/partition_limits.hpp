// Keeps a service from having partitions together with a limit that they cannot share.
#pragma once

#include <fmt/format.h>

#include "actors/settings.hpp"
#include "events/account/permissions.hpp"
#include "events/support/request_error.hpp"
#include "projections/entities/account_cache.hpp"

namespace waybill {

/// Throws a RequestError unless `service` may have its partitions.
inline void check_partitionable(const ServiceMap& configured_services, const Entity& service) {
  const ShardId partition_count = service.service->partitions;
  if (partition_count == 1) return;
  const ServiceSettings* configured = find_configured_service(configured_services, service.name);
  const bool has_configured_limit =
      configured && (configured->concurrency || configured->concurrency_per_key || configured->rate);
  if (has_configured_limit || service.name == cleanup_service) {
    throw RequestError(
        ErrorKind::conflict, "spans_shards",
        fmt::format("service {} cannot have partitions in domain {}, because the server's configuration "
                    "gives it a concurrency or a rate, as it does for every command. Set the limits "
                    "of a partitioned service through the API",
                    service.name, service.domain));
  }
  if (const ServicePolicy* policy = find_stored_policy(&service))
    check_limits_divisible(*policy, partition_count);
}

/// The configuration may have changed since a service was partitioned.
inline void check_configured_limits(const ServiceMap& configured_services, const AccountCache& accounts) {
  for (const std::string& domain : accounts.list_domains()) {
    for (const auto& service : accounts.list_services(domain))
      check_partitionable(configured_services, *service);
  }
}

}  // namespace waybill
