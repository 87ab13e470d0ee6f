#include "events/account/service_policy.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "events/support/request_error.hpp"

namespace waybill {

ServicePolicy merge_policies(const ServicePolicy* stored, const ServicePolicy* configured) {
  ServicePolicy merged = configured ? *configured : ServicePolicy{};
  if (!stored) return merged;
  ServicePolicy overrides = *stored;
  for_each_policy_field([&](std::string_view, auto field) {
    if (has_policy_field(stored, field)) merged.*field = std::move(overrides.*field);
  });
  return merged;
}

bool is_faster_rate(const schema::RateT& left, const schema::RateT& right) {
  return left.limit / static_cast<double>(left.per_ms) > right.limit / static_cast<double>(right.per_ms);
}

void check_limits_divisible(const ServicePolicy& policy, ShardId partition_count) {
  for (const auto& [name, limit] : {std::pair{"concurrency", policy.concurrency},
                                    {"concurrency_per_key", policy.concurrency_per_key},
                                    {"rate.limit", policy.rate ? policy.rate->limit : 0}}) {
    if (!limit || limit >= partition_count) continue;
    throw RequestError(
        ErrorKind::conflict, "spans_shards",
        fmt::format("{} is {}, but each of the {} partitions needs a share of at least 1; raise it, or use "
                    "fewer partitions",
                    name, limit, partition_count),
        name);
  }
}

void divide_limits(ServicePolicy& policy, ShardId partition_index, ShardId partition_count) {
  const auto divide = [&](std::uint32_t& limit) {
    // A share of 0 would mean no limit. It can result only if the nodes' configuration files differ.
    if (limit) limit = std::max(1U, (limit / partition_count) + (partition_index < limit % partition_count));
  };
  divide(policy.concurrency);
  divide(policy.concurrency_per_key);
  if (policy.rate) divide(policy.rate->limit);
}

}  // namespace waybill
