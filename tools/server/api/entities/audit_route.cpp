// GET /v1/audit: lists the changes to entities, and the operations on many tasks.
#include <fmt/format.h>

#include "events/entity/published_change.hpp"
#include "events/journal/journal.hpp"
#include "events/support/credential_masking.hpp"
#include "events/support/json/names.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/runtime/view_reader.hpp"
#include "tools/server/api/accounts/account_json.hpp"
#include "tools/server/api/accounts/service_json.hpp"
#include "tools/server/api/partners/partner_json.hpp"
#include "tools/server/api/partners/queue_json.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/api/routing/page_merge.hpp"
#include "tools/server/api/schedules/schedule_json.hpp"

namespace waybill::api {
namespace {

Entity mask_partner_url(Entity partner) {
  partner.partner->url = mask_url(partner.partner->url);
  return partner;
}

AuditFilter parse_audit_filter(const Call& call) {
  AuditFilter filter{.domains = call.domains()};
  for (const std::string& domain : filter.domains.value_or(std::vector<std::string>())) {
    if (const auto instance = call.shards().accounts.find_domain(domain))
      filter.domain_creation_times[domain] = instance->created_at;
  }
  filter.subject = call.get_choice_parameter("subject", list_audit_subjects());
  filter.name = call.find_parameter("name");
  filter.by = call.find_parameter("by");
  filter.since = call.get_time_parameter("since").value_or(filter.since);
  filter.until = call.get_time_parameter("until").value_or(filter.until);
  return filter;
}

/// Writes `entity` in the form of its GET at the time `at`.
void write_entity_version(JsonWriter& out, const std::optional<Entity>& entity, Timestamp at,
                          ShardId shard_count) {
  if (!entity) return void(out.null());
  switch (entity->subject) {
    case EntityType::partner:
      // A token in the URL would otherwise stay readable here for good.
      return write_partner(out, mask_partner_url(*entity), at);
    case EntityType::queue:
      return write_queue(out, *entity);
    case EntityType::schedule:
      return write_schedule(out, *entity, nullptr);
    case EntityType::user:
      return write_user(out, *entity);
    case EntityType::domain:
      return write_domain(out, entity->name, entity->created_at, get_home_shard(*entity, shard_count),
                          has_publish_output(*entity));
    case EntityType::service:
      return write_stored_service(out, *entity);
    default:
      out.null();
  }
}

void write_audit_entry(JsonWriter& out, const AuditEntry& entry, ShardId shard_count) {
  out.begin_object().key("at").time(entry.at).key("by").string(entry.by);
  out.key("domain").string_or_null(entry.domain).key("subject").string(entry.subject);
  out.key("name").string_or_null(entry.name).key("verb").string(entry.verb);
  out.key("reason").string_or_null(entry.reason);
  write_entity_version(out.key("before"), entry.before, entry.at, shard_count);
  write_entity_version(out.key("after"), entry.after, entry.at, shard_count);
  out.key("replaced_credentials").begin_array();
  for (const std::string& name : entry.replaced_credentials) out.string(name);
  out.end_array();
  if (const auto& operation = entry.operation) {
    out.key("filter").raw(operation->filter.empty() ? "{}" : operation->filter);
    out.key("matched").number(operation->matched_count).key("changed").number(operation->changed_count);
  } else {
    out.key("filter").null().key("matched").null().key("changed").null();
  }
  out.end_object();
}

void list_audit_trail(const CallPtr& call) {
  call->read_views([call, filter = parse_audit_filter(*call),
                    limit = call->get_page_limit()](ViewReader& views) {
    const auto page = views.list_audit_entries(filter, limit, call->find_parameter("cursor").value_or(""));
    PagePartWriter part;
    for (const AuditEntry& entry : page.items) {
      part.add_item(entry.cursor, entry.cursor, [&](JsonWriter& out) {
        write_audit_entry(out, entry, call->shards().journal.shard_count());
      });
    }
    part.respond(*call, page.next.has_value());
  });
}

}  // namespace

void add_audit_route(Routes& routes) {
  // A domain's trail may be in shards that it no longer uses.
  routes.push_back(
      {.method = "GET",
       .path = "/v1/audit",
       .right = Right::audit,
       .scope = Scope::domains,
       .handle = list_audit_trail,
       .parameters = {"subject", "name", "by", "since", "until", "limit", "cursor"},
       .select_shards = [](const Call& call) { return call.shards().accounts.get_shards(std::nullopt); },
       .merge = make_page_merge("changes", SortOrder::descending)});
}

}  // namespace waybill::api
