#include "tools/server/api/accounts/content_search.hpp"

#include <fmt/format.h>

#include "events/support/buffers.hpp"
#include "tools/server/engine/filter_encoding.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {
namespace {

constexpr std::string_view content_query = "content";

std::string describe_content(ViewReader& views, const IncomingShardCall& call) {
  const TaskFilter filter = decode_filter(unpack<schema::Filter>(call.argument()));
  for (const EntityType entity_type : {EntityType::schedule, EntityType::partner, EntityType::queue}) {
    if (filter.service) break;
    for (const Entity& entity : views.list_entities(entity_type, filter.domains, 1).items)
      return fmt::format("has the {} \"{}\"; delete that first", EnumNameSubject(entity_type), entity.name);
  }
  if (filter.service) {
    for (const Entity& schedule : views.list_entities(EntityType::schedule, filter.domains, SIZE_MAX).items) {
      const schema::TaskSpecT& job = *schedule.schedule->task->spec;
      if (job.service == filter.service && !job.mediation_key.empty())
        return fmt::format("has the schedule \"{}\", whose task has a mediation_key; remove that key",
                           schedule.name);
    }
  }
  if (views.list_tasks(filter, 1).items.empty()) return "";
  return "has tasks; wait until they finish, and remove them with POST /v1/cleanup";
}

}  // namespace

void add_content_query(ShardCalls& calls) { calls.add_query(content_query, describe_content); }

void find_content(const CallPtr& call, ShardSet shards, const std::string& domain,
                  const std::optional<std::string>& service,
                  std::function<void(const std::string&)> on_result) {
  const ShardId shard = list_shards(shards).front();
  call->query_shard(shard, content_query,
                    pack(*encode_filter({.domains = std::vector{domain}, .service = service})),
                    [=, remaining = ShardSet(shards).reset(shard),
                     on_result = std::move(on_result)](std::string& description) {
                      if (!description.empty() || remaining.none()) return on_result(description);
                      find_content(call, remaining, domain, service, on_result);
                    });
}

}  // namespace waybill::api
