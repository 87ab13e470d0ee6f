#include "events/account/placement.hpp"

#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "events/support/hash.hpp"
#include "events/support/id_text.hpp"
#include "events/support/request_error.hpp"

namespace waybill {
namespace {

/// The partition that one field of a submission requires.
struct RequiredPartition {
  ShardId index = 0;
  /// The field's name and, if it is a reference, its value.
  std::string source;
};

RequestError make_spans_shards_error(const std::string& detail) {
  return {ErrorKind::invalid_request, "spans_shards", detail};
}

/// Partners and documents are in the home shard.
ShardId count_usable_partitions(const Placement& placement, const schema::TaskSpecT& spec) {
  return spec.document ? 1 : placement.get_partition_count(spec.service);
}

std::string describe_target(const schema::TaskSpecT& spec) {
  if (!spec.partner.empty()) return "a delivery to partner " + spec.partner;
  return fmt::format("a job of service {}{}", spec.service, spec.document ? " with a document" : "");
}

std::optional<RequiredPartition> find_required_partition(const Placement& placement,
                                                         const schema::TaskSpecT& spec) {
  std::optional<RequiredPartition> required;
  const auto require = [&](ShardId index, const auto& describe_source) {
    if (!required) required = {index, describe_source()};
    if (required->index == index) return;
    throw make_spans_shards_error(fmt::format(
        "{} is in shard {}, but {} is in shard {}, and a task cannot span two shards. Give related jobs of a "
        "partitioned service the same parent or the same mediation_key",
        describe_source(), placement.get_partition_shard(index), required->source,
        placement.get_partition_shard(required->index)));
  };
  const auto require_task = [&, shards = placement.get_shards()](std::string_view field,
                                                                 const std::string& text) {
    // The shard reports an id that names no task of the domain.
    const std::optional<TaskId> id = parse_id(text);
    if (!id || !shards[get_task_shard(*id)]) return;
    require(placement.get_partition_index(get_task_shard(*id)),
            [&] { return fmt::format("{} {}", field, text); });
  };
  if (!spec.parent.empty()) require_task("parent", spec.parent);
  for (const std::string& dependency : spec.after) require_task("after", dependency);
  if (const ShardId count = placement.get_partition_count(spec.service);
      count > 1 && !spec.mediation_key.empty())
    require(fast_hash(spec.mediation_key) % count, [] { return std::string("mediation_key"); });
  return required;
}

}  // namespace

ShardId Placement::get_partition_count(std::string_view service) const {
  const auto found = services.find(service);
  return found == services.end() ? 1 : found->second.partition_count;
}

ShardSet Placement::get_partition_shards(ShardId partition_count) const {
  ShardSet shards;
  for (ShardId index = 0; index < partition_count; ++index) shards.set(get_partition_shard(index));
  return shards;
}

ShardSet Placement::get_shards() const {
  ShardId partition_count = 1;
  for (const auto& [name, service] : services)
    partition_count = std::max(partition_count, service.partition_count);
  return get_partition_shards(partition_count);
}

ShardId get_home_shard(const Entity& domain, ShardId shard_count) {
  if (domain.domain_settings && domain.domain_settings->shard) return *domain.domain_settings->shard;
  return hash_domain_to_shard(domain.name, shard_count);
}

ShardId route_submission(const Placement& placement, const schema::SubmissionT& submission,
                         std::uint64_t turn) {
  const schema::TaskSpecT& spec = *submission.spec;
  // An agent and its steps share a shard, so the one with the fewest partitions limits them all.
  const schema::TaskSpecT* narrowest = &spec;
  for (const auto& step : submission.steps) {
    if (count_usable_partitions(placement, *step->spec) < count_usable_partitions(placement, *narrowest))
      narrowest = step->spec.get();
  }
  const ShardId partition_count = count_usable_partitions(placement, *narrowest);
  const std::optional<RequiredPartition> required = find_required_partition(placement, spec);
  if (!required) {
    const std::uint64_t hash = spec.idempotency_key.empty() ? turn : fast_hash(spec.idempotency_key);
    return placement.get_partition_shard(hash % partition_count);
  }
  const ShardId shard = placement.get_partition_shard(required->index);
  if (required->index < partition_count) return shard;
  throw make_spans_shards_error(
      fmt::format("{} is in shard {}, which cannot hold {}, and a task cannot span two shards. Deliveries "
                  "cannot be partitioned, and related services need the same partitions",
                  required->source, shard, describe_target(*narrowest)));
}

void check_keyed_jobs_in_home_shard(const Placement& placement, std::string_view service,
                                    std::string_view field) {
  if (placement.get_partition_count(service) == 1) return;
  throw make_spans_shards_error(
      fmt::format("{0} selects one of the partitions of service {1} by mediation key, but the jobs of a "
                  "schedule or a source "
                  "are in their domain's home shard, and cannot span two shards. Omit {0}, or use a service "
                  "without partitions",
                  field, service));
}

void check_schedulable(const Placement& placement, const schema::SubmissionT& submission) {
  if (!submission.spec->mediation_key.empty())
    check_keyed_jobs_in_home_shard(placement, submission.spec->service, "task.mediation_key");
}

}  // namespace waybill
