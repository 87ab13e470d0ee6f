// Which shards hold a domain, and which of them a job is routed to.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "events/commit/ids.hpp"
#include "events/entity/entity.hpp"

namespace waybill {

/// Partition n of a service is the n-th shard from `home_shard`. Everything else is in `home_shard`.
struct Placement {
  struct Service {
    ShardId partition_count = 1;
    /// Its jobs outside `home_shard` are not older than this.
    Timestamp created_at = 0;
  };

  ShardId shard_count = 1;
  ShardId home_shard = 0;
  /// Only the services that have more than one partition.
  std::map<std::string, Service, std::less<>> services;

  ShardId get_partition_count(std::string_view service) const;
  ShardId get_partition_shard(std::uint64_t index) const { return (home_shard + index) % shard_count; }
  ShardId get_partition_index(ShardId shard) const {
    return (shard + shard_count - home_shard) % shard_count;
  }
  ShardSet get_partition_shards(ShardId partition_count) const;
  ShardSet get_service_shards(std::string_view service) const {
    return get_partition_shards(get_partition_count(service));
  }
  /// The shards that may hold any of the domain's tasks.
  ShardSet get_shards() const;
};
using PlacementPtr = std::shared_ptr<const Placement>;

/// `domain` is the entity of a domain.
ShardId get_home_shard(const Entity& domain, ShardId shard_count);

/// Routes by the parent or the dependencies, else the mediation key, else the idempotency key, else by
/// `turn`. Throws a RequestError, whose detail begins with a field's name, if the submission needs two
/// shards.
ShardId route_submission(const Placement& placement, const schema::SubmissionT& submission,
                         std::uint64_t turn);

/// Schedules and sources create their jobs in the home shard. Throws a RequestError if `service` has
/// partitions, of which the mediation key that `field` sets would select one.
void check_keyed_jobs_in_home_shard(const Placement& placement, std::string_view service,
                                    std::string_view field);
/// That check, if a schedule's `submission` has a mediation key.
void check_schedulable(const Placement& placement, const schema::SubmissionT& submission);

}  // namespace waybill
