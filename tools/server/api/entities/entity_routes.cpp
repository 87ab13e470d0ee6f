#include "tools/server/api/entities/entity_routes.hpp"

#include <fmt/format.h>

#include "events/account/decide.hpp"
#include "events/calendar/fields.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/runtime/view_reader.hpp"
#include "tools/server/api/routing/page_merge.hpp"

namespace waybill::api {
namespace {

bool is_global(const EntityKind& kind) {
  return kind.entity_type == EntityType::user || kind.entity_type == EntityType::domain;
}

void respond_with_entity_page(const Call& call, const EntityKind& kind, const EntityFilter& predicate,
                              ViewReader& views) {
  const std::size_t limit = call.get_page_limit();
  std::optional<std::string> cursor{call.find_parameter("cursor").value_or("")};
  PagePartWriter part;
  while (cursor && part.item_count() < limit) {
    auto page = views.list_entities(kind.entity_type, call.domains(), limit - part.item_count(), *cursor);
    for (const Entity& entity : page.items) {
      if (predicate && !predicate(entity, views)) continue;
      part.add_item(entity.domain + '\0' + entity.name, make_entity_cursor(entity),
                    [&](JsonWriter& out) { kind.write(out, entity, views); });
    }
    cursor = std::move(page.next);
  }
  part.respond(call, cursor.has_value());
}

ShardSet select_entity_shards(EntityType entity_type, const Call& call) {
  const AccountCache& accounts = call.shards().accounts;
  if (is_account_type(entity_type)) return ShardSet().set(account_shard);
  ShardSet shards;
  for (const std::string& domain : call.domains() ? *call.domains() : accounts.list_domains())
    shards.set(accounts.get_placement(domain)->home_shard);
  return shards;
}

/// Empty if `entity` has no cron expression.
std::string_view get_entity_cron(const Entity& entity) {
  if (entity.schedule) return entity.schedule->cron;
  if (entity.queue) return entity.queue->cron;
  if (entity.partner && entity.partner->window) return entity.partner->window->cron;
  return {};
}

std::optional<std::string> find_entity_cron_ambiguity(const Entity& entity) {
  const std::string_view cron = get_entity_cron(entity);
  return cron.empty() ? std::nullopt : find_cron_ambiguity(cron);
}

}  // namespace

void check_cron_change(const Entity& requested, ViewReader& views) {
  const auto ambiguity = find_entity_cron_ambiguity(requested);
  if (!ambiguity) return;
  const auto stored = views.find_entity(requested.subject, requested.domain, requested.name);
  if (stored && get_entity_cron(*stored) == get_entity_cron(requested)) return;
  throw make_invalid_field(requested.partner ? "window.cron" : "cron", *ambiguity);
}

Route make_named_route(const EntityKind& kind, std::string_view method, Right right,
                       std::function<void(const CallPtr&)> handle) {
  const auto select_shard = is_account_type(kind.entity_type) ? run_on_account_shard : run_on_home_shard;
  return select_shard({method, fmt::format("/v1/{}/{{name}}", kind.plural),
                       is_global(kind) ? Right::root : right, is_global(kind) ? Scope::none : Scope::domain,
                       std::move(handle)});
}

Route make_list_route(const EntityKind& kind, std::vector<std::string_view> parameters,
                      std::function<EntityFilter(const Call&)> filter) {
  parameters.insert(parameters.end(), {"limit", "cursor"});
  auto handle = [kind, filter = std::move(filter)](const CallPtr& call) {
    call->read_views([call, kind, predicate = filter ? filter(*call) : nullptr](ViewReader& views) {
      respond_with_entity_page(*call, kind, predicate, views);
    });
  };
  return {.method = "GET",
          .path = fmt::format("/v1/{}", kind.plural),
          .right = is_global(kind) ? Right::root : Right::read,
          .scope = is_global(kind) ? Scope::none : Scope::domains,
          .handle = std::move(handle),
          .parameters = std::move(parameters),
          .select_shards = std::bind_front(select_entity_shards, kind.entity_type),
          .merge = make_page_merge(kind.plural, SortOrder::ascending)};
}

Route make_get_route(const EntityKind& kind) {
  return make_named_route(kind, "GET", Right::read, [kind](const CallPtr& call) {
    call->read_views([call, kind](ViewReader& views) {
      const Entity entity = get_named_entity(*call, kind.entity_type, views);
      respond_with_entity(*call, 200, entity, [&](JsonWriter& out) { kind.write(out, entity, views); });
    });
  });
}

Route make_put_route(const EntityKind& kind, Right right,
                     std::function<void(Call&, json::Value, Entity&)> read) {
  return make_named_route(kind, "PUT", right, [kind, read = std::move(read)](const CallPtr& call) {
    auto change = make_entity_change(*call, kind.entity_type, ChangeType::put);
    read(*call, call->parse_json_body().root(), *change.entity);
    if (!find_entity_cron_ambiguity(*change.entity)) return change_entity(call, kind, std::move(change));
    call->read_views([call, kind, change](ViewReader& views) {
      check_cron_change(*change.entity, views);
      change_entity(call, kind, change);
    });
  });
}

Route make_delete_route(const EntityKind& kind, Right right) {
  return make_named_route(kind, "DELETE", right, [entity_type = kind.entity_type](const CallPtr& call) {
    call->send_request(make_entity_change(*call, entity_type, ChangeType::remove),
                       [call](Reply&) { call->respond(204, {}); });
  });
}

Route make_action_route(const EntityKind& kind, std::string_view action, ChangeType change_type, Right right,
                        std::function<void(json::Value, schema::ChangeEntityT&)> read) {
  Route route =
      make_named_route(kind, "POST", right, [kind, change_type, read = std::move(read)](const CallPtr& call) {
        auto change = make_entity_change(*call, kind.entity_type, change_type);
        if (read) {
          read(call->parse_json_body().root(), change);
        } else {
          call->parse_json_body().root().require_object({});
        }
        change_entity(call, kind, std::move(change));
      });
  route.path.append("/").append(action);
  return route;
}

void read_action_key(json::Value body, schema::ChangeEntityT& change) {
  if (const auto key = body.require_object({"idempotency_key"})["idempotency_key"])
    change.idempotency_key = key.get_nonempty_string();
}

Preconditions get_preconditions(const Call& call) {
  return {call.exchange().get_header("If-Match"), call.exchange().get_header("If-None-Match")};
}

void respond_with_entity(const Call& call, int status, const Entity& entity,
                         const std::function<void(JsonWriter&)>& write) {
  // The tag does not cover the runtime state, and a user's response can have a token.
  http::Response response{.status = status,
                          .headers = {{"ETag", compute_etag(entity)}, {"Cache-Control", "no-store"}}};
  JsonWriter out(response.body);
  write(out);
  call.exchange().respond(std::move(response));
}

schema::ChangeEntityT make_entity_change(const Call& call, EntityType entity_type, ChangeType change_type) {
  schema::ChangeEntityT change;
  change.verb = change_type;
  change.entity = std::make_unique<Entity>();
  change.entity->subject = entity_type;
  change.entity->domain = call.domain();
  change.entity->name = call.name();
  const Preconditions preconditions =
      call.base_etag().empty() ? get_preconditions(call) : Preconditions{call.base_etag()};
  change.if_match = preconditions.if_match;
  change.if_none_match = preconditions.if_none_match;
  return change;
}

schema::ChangeEntityT read_hold(const Call& call, EntityType entity_type, Timestamp now) {
  auto change = make_entity_change(call, entity_type, ChangeType::hold);
  const json::Document document = call.parse_json_body();
  const json::Value body = document.root().require_object({"reason", "until"});
  if (const auto reason = body["reason"]) change.reason = reason.get_string();
  if (const auto until = body["until"]) {
    change.until = until.get_time();
    if (change.until <= now) until.throw_invalid_value("must be in the future");
  }
  return change;
}

void change_entity(const CallPtr& call, const EntityKind& kind, schema::ChangeEntityT change) {
  call->send_request(std::move(change), [call, kind](Reply& reply) {
    const std::shared_ptr<const Entity> entity = std::move(reply.entity);
    call->read_views([call, kind, entity, status = reply.created ? 201 : 200](ViewReader& views) {
      respond_with_entity(*call, status, *entity, [&](JsonWriter& out) { kind.write(out, *entity, views); });
    });
  });
}

Entity get_entity(ViewReader& views, EntityType entity_type, std::string_view domain, std::string_view name) {
  auto entity = views.find_entity(entity_type, domain, name);
  if (entity) return std::move(*entity);
  if (const Entity* built_in = find_built_in_account(entity_type, name)) return *built_in;
  throw make_not_found(fmt::format("there is no {} \"{}\"", schema::EnumNameSubject(entity_type), name));
}

Entity get_named_entity(const Call& call, EntityType entity_type, ViewReader& views) {
  return get_entity(views, entity_type, call.domain(), call.name());
}

}  // namespace waybill::api
