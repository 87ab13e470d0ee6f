// A service's limits and task defaults: which source wins, and how partitions share a limit.
#pragma once

#include <string_view>

#include "events/commit/ids.hpp"
#include "events/entity/entity.hpp"

namespace waybill {

using ServicePolicy = schema::ServicePolicyT;

/// Calls `visit` with each field's name in the API, and its member pointer.
template <class Visit>
void for_each_policy_field(const Visit& visit) {
  visit("concurrency", &ServicePolicy::concurrency);
  visit("concurrency_per_key", &ServicePolicy::concurrency_per_key);
  visit("rate", &ServicePolicy::rate);
  visit("retry", &ServicePolicy::retry);
  visit("timeout_ms", &ServicePolicy::timeout_ms);
  visit("on_abort", &ServicePolicy::on_abort);
  visit("kind", &ServicePolicy::kind);
  visit("interruption", &ServicePolicy::interruption);
  visit("threshold", &ServicePolicy::threshold);
}

/// `policy` may be null.
template <class Field>
bool has_policy_field(const ServicePolicy* policy, Field ServicePolicy::* field) {
  return policy && policy->*field != Field{};
}

/// Null if `service` is null or has no policy.
inline const ServicePolicy* find_stored_policy(const Entity* service) {
  return service ? service->service->policy.get() : nullptr;
}

/// Each field that is set in `stored` overrides that of `configured`. Either may be null.
ServicePolicy merge_policies(const ServicePolicy* stored, const ServicePolicy* configured);

/// Whether `left` allows more starts per unit of time than `right`.
bool is_faster_rate(const schema::RateT& left, const schema::RateT& right);

/// Throws a RequestError if a partition's share of a limit would be 0.
void check_limits_divisible(const ServicePolicy& policy, ShardId partition_count);
/// Replaces each limit by one partition's share. The shares add up to the limit, so no shard needs another's
/// counts.
void divide_limits(ServicePolicy& policy, ShardId partition_index, ShardId partition_count);

}  // namespace waybill
