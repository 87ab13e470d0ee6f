// The routes that partners, queues, schedules, users, domains and services have in common.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "events/entity/entity.hpp"
#include "events/entity/precondition.hpp"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

struct EntityKind {
  EntityType entity_type;
  /// As in /v1/partners, and in the reply that lists them.
  std::string_view plural;
  /// Writes the entity as a JSON object. Runs on a reader thread.
  std::function<void(JsonWriter&, const Entity&, ViewReader&)> write;
};

/// Whether to include an entity in a list. Runs on a reader thread.
using EntityFilter = std::function<bool(const Entity&, ViewReader&)>;

/// METHOD /v1/PLURAL/{name}, on a node that keeps the entity's shard.
Route make_named_route(const EntityKind& kind, std::string_view method, Right right,
                       std::function<void(const CallPtr&)> handle);
/// GET /v1/PLURAL, which accepts `limit`, `cursor` and `parameters`. `filter` builds the predicate from them.
Route make_list_route(const EntityKind& kind, std::vector<std::string_view> parameters = {},
                      std::function<EntityFilter(const Call&)> filter = {});
/// GET /v1/PLURAL/{name}
Route make_get_route(const EntityKind& kind);
/// PUT /v1/PLURAL/{name}. `read` fills in the settings of an entity that has its type, domain and name.
Route make_put_route(const EntityKind& kind, Right right,
                     std::function<void(Call&, json::Value, Entity&)> read);
/// DELETE /v1/PLURAL/{name}
Route make_delete_route(const EntityKind& kind, Right right);
/// POST /v1/PLURAL/{name}/ACTION. Without `read` the body must be empty or `{}`.
Route make_action_route(const EntityKind& kind, std::string_view action, ChangeType change_type, Right right,
                        std::function<void(json::Value, schema::ChangeEntityT&)> read = {});

/// For `make_action_route`: the body may have an `idempotency_key`.
void read_action_key(json::Value body, schema::ChangeEntityT& change);

/// Building blocks for custom routes. Creates a change to the entity that the path names, with the request's
/// preconditions.
schema::ChangeEntityT make_entity_change(const Call& call, EntityType entity_type, ChangeType change_type);
/// The same for a hold, whose `reason` and `until` are in the body.
schema::ChangeEntityT read_hold(const Call& call, EntityType entity_type, Timestamp now);
/// Sends `change` to the shard, and responds with the entity: 201 if it was created. The route has
/// selected the entity's shard.
void change_entity(const CallPtr& call, const EntityKind& kind, schema::ChangeEntityT change);
Preconditions get_preconditions(const Call& call);
/// Responds with the JSON from `write`, and the ETag of `entity`.
void respond_with_entity(const Call& call, int status, const Entity& entity,
                         const std::function<void(JsonWriter&)>& write);
/// Throws a 400 if `requested` has an ambiguous cron expression, unless the stored entity has the same one.
void check_cron_change(const Entity& requested, ViewReader& views);
/// Throws a 404 if there is none.
Entity get_entity(ViewReader& views, EntityType entity_type, std::string_view domain, std::string_view name);
/// The same for the entity that the path names.
Entity get_named_entity(const Call& call, EntityType entity_type, ViewReader& views);

}  // namespace waybill::api
