// The routes under /v1/users, and GET /v1/me.
#include <fmt/format.h>

#include "events/account/token_expiry.hpp"
#include "events/support/hash.hpp"
#include "events/support/json/names.hpp"
#include "events/support/secret_file.hpp"
#include "events/task/commands.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/runtime/views.hpp"
#include "tools/server/api/accounts/account_json.hpp"
#include "tools/server/api/entities/entity_routes.hpp"
#include "tools/server/api/entities/patch_route.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {
namespace {

constexpr std::string_view partner_creation_query = "partner_creation";
constexpr std::string_view user_fields[] = {"roles", "partner", "token_expires_at"};

Timestamp read_token_expiry(json::Value value) {
  if (!value.is_present()) return keep_token_expiry;
  if (!value) return 0;
  const Timestamp expiry = value.get_time();
  if (expiry <= system_clock().now()) value.throw_invalid_value("must be in the future");
  return expiry;
}

/// Every change includes a new token. The shard stores it only for a new user or a rotation.
void change_user(const CallPtr& call, ChangeType change_type, schema::UserT user) {
  const std::string token = "wb_" + generate_secret();
  auto change = make_entity_change(*call, EntityType::user, change_type);
  change.entity->user = std::make_unique<schema::UserT>(std::move(user));
  change.entity->user->token_sha256 = to_hex(sha256(token));
  call->send_request(std::move(change), [call, token](Reply& reply) {
    const bool is_token_stored = reply.entity->user->token_sha256 == to_hex(sha256(token));
    respond_with_entity(*call, reply.created ? 201 : 200, *reply.entity, [&](JsonWriter& out) {
      write_user(out, *reply.entity, is_token_stored ? token : "");
    });
  });
}

/// Ties the grant to the partner that has the name `partner` now.
void put_partner_user(const CallPtr& call, json::Value partner, schema::UserT user) {
  if (user.grants.size() != 1 || user.grants.front()->role != Role::partner) {
    throw make_invalid_field(
        "roles",
        R"(must be one domain with the role partner alone, as in {"roles":{"default":"partner"},"partner":"acme"})");
  }
  schema::GrantT& grant = *user.grants.front();
  grant.partner = partner.get_name();
  call->query_shard(call->shards().accounts.get_placement(grant.domain)->home_shard, partner_creation_query,
                    pack(grant), [call, user](std::string& created_at) {
                      user.grants.front()->partner_created_at = std::stoll(created_at);
                      change_user(call, ChangeType::put, user);
                    });
}

void put_user(const AccountCache& accounts, const CallPtr& call) {
  if (call->name() == administrator_name || call->name() == by_server) {
    throw make_invalid_field(
        "name",
        fmt::format("\"{}\" is reserved for the administrator or the server; choose another", call->name()));
  }
  // The sync guarantees that a domain just created on another node is in `accounts`.
  call->sync_accounts([&accounts, call] {
    // No field is opaque, since a domain may be named `input` or `output`.
    const json::Document document(call->body().empty() ? std::string_view("{}") : call->body(), "the body",
                                  {});
    const json::Value body = document.root().require_object(user_fields);
    schema::UserT user;
    user.token_expires_at = read_token_expiry(body["token_expires_at"]);
    for (const auto roles : body["roles"].get_members(limits::roles_max)) {
      if (!accounts.has_domain(roles.key())) {
        roles.throw_invalid_value("names no domain; create it first with PUT /v1/domains/NAME");
      }
      for (const Role role : read_roles(roles)) {
        auto& grant = *user.grants.emplace_back(std::make_unique<schema::GrantT>());
        grant.domain = roles.key();
        grant.role = role;
      }
    }
    if (body["partner"] || std::ranges::contains(user.grants, Role::partner, &schema::GrantT::role))
      return put_partner_user(call, body["partner"], std::move(user));
    std::ranges::stable_sort(user.grants, {}, &schema::GrantT::domain);
    change_user(call, ChangeType::put, std::move(user));
  });
}

void rotate_token(const CallPtr& call) {
  const json::Document document = call->parse_json_body();
  schema::UserT user;
  user.token_expires_at =
      read_token_expiry(document.root().require_object({"token_expires_at"})["token_expires_at"]);
  change_user(call, ChangeType::rotate_token, std::move(user));
}

void show_caller(const AccountCache& accounts, bool is_read_only, const CallPtr& call) {
  const auto respond = [&accounts, is_read_only, call] {
    Caller caller = call->caller();
    if (caller.is_root) {
      for (auto& domain : accounts.list_domains()) caller.roles[domain] = {Role::admin};
    }
    call->respond_json(200, [&](JsonWriter& out) {
      write_roles(
          out.begin_object().key("name").string(caller.name).key("administrator").boolean(caller.is_root),
          caller);
      out.key("read_only").boolean(is_read_only).end_object();
    });
  };
  // The dashboard polls this, and on Kafka each sync writes a record.
  call->get_freshness() == Freshness::recent ? respond() : call->sync_accounts(respond);
}

}  // namespace

void add_user_routes(Routes& routes, const ShardAccess& shards, bool is_read_only) {
  const AccountCache& accounts = shards.accounts;
  shards.calls.add_query(partner_creation_query, [](ViewReader& views, const IncomingShardCall& call) {
    const auto grant = unpack<schema::Grant>(call.argument());
    return std::to_string(get_entity(views, EntityType::partner, grant.domain, grant.partner).created_at);
  });
  routes.push_back({"GET", "/v1/me", Right::signed_in, Scope::none,
                    std::bind_front(show_caller, std::cref(accounts), is_read_only)});

  const EntityKind users{EntityType::user, "users",
                         [](JsonWriter& out, const Entity& user, ViewReader&) { write_user(out, user); }};
  routes.push_back(make_list_route(users));
  routes.push_back(make_get_route(users));
  // A PUT keeps an omitted expiry, and rejects one that has passed.
  const auto omit_expiry = [](const Entity&, json::Value, SettingsByName& settings) {
    settings.erase("token_expires_at");
  };
  add_put_and_patch_routes(
      routes, users,
      {"PUT", "/v1/users/{name}", Right::root, Scope::none, std::bind_front(put_user, std::cref(accounts))},
      user_fields, omit_expiry);
  routes.push_back(make_delete_route(users, Right::root));
  routes.push_back({"POST", "/v1/users/{name}/rotate", Right::root, Scope::none, rotate_token});
  routes.push_back(make_action_route(users, "revoke", ChangeType::revoke_token, Right::root));
}

}  // namespace waybill::api
