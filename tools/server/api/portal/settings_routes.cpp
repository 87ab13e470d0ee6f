// The routes with which a partner reads its settings, selects its subscriptions and rotates its secret.
#include <absl/strings/escaping.h>

#include "actors/executors/delivery/credentials.hpp"
#include "actors/executors/delivery/partner_url.hpp"
#include "events/message/message_type.hpp"
#include "events/partner/allowed_types.hpp"
#include "events/support/secret_file.hpp"
#include "tools/server/api/entities/entity_routes.hpp"
#include "tools/server/api/portal/portal_route.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/engine/engine_settings.hpp"

namespace waybill::api {
namespace {

using VaultPtr = std::shared_ptr<const delivery::CredentialVault>;

/// During a rotation, "1" is the old key and "2" is the new one.
delivery::Credential open_signing_keys(const VaultPtr& vault, const Entity& partner) {
  return vault->open(partner.domain, partner.name, *partner.partner).secret;
}

void set_signing_keys(const VaultPtr& vault, Entity& partner, const delivery::Credential& keys) {
  auto& credentials = partner.partner->credentials;
  std::erase_if(credentials, [](const auto& sealed) { return sealed->field == "secret"; });
  credentials.push_back(
      std::make_unique<schema::SealedT>(vault->seal(partner.domain, partner.name, "secret", keys)));
}

std::string_view get_secret_state(const VaultPtr& vault, const Entity& partner) {
  if (!delivery::is_http_url(partner.partner->url)) return "unsupported";
  const std::size_t key_count = open_signing_keys(vault, partner).size();
  if (key_count == 0) return "none";
  return key_count == 1 ? "active" : "rotating";
}

void write_type_list(JsonWriter& out, std::string_view name, const std::set<std::string>& types) {
  out.key(name).begin_array();
  for (const std::string& type : types) out.string(type);
  out.end_array();
}

/// `new_secret` is set only in the response that creates it.
void respond_with_portal(const VaultPtr& vault, const Call& call, const Entity& partner,
                         std::string_view new_secret) {
  const schema::PartnerT& settings = *partner.partner;
  std::set<std::string> allowed_types, fixed_types;
  for (const auto& allowed : settings.allowed_types) allowed_types.insert(allowed->type);
  for (const auto& subscription : settings.subscriptions) {
    if (!is_selectable(settings, *subscription)) fixed_types.insert(subscription->type);
  }
  http::Response response{.status = 200,
                          .headers = {{"ETag", compute_etag(partner)}, {"Cache-Control", "no-store"}}};
  JsonWriter out(response.body);
  out.begin_object().key("name").string(partner.name).key("held").boolean(partner.runtime_state->held);
  write_type_list(out, "allowed_types", allowed_types);
  write_type_list(out, "types", list_selected_types(settings));
  write_type_list(out, "fixed_types", fixed_types);
  out.key("secret_state")
      .string(get_secret_state(vault, partner))
      .member_if_set("secret", new_secret)
      .end_object();
  call.exchange().respond(std::move(response));
}

/// The shard stores `updated` only if it still has `stored`, so no concurrent change is undone.
void store_partner(const VaultPtr& vault, const CallPtr& call, const Entity& stored, Entity updated,
                   const std::string& new_secret = {}) {
  check_preconditions(&stored, stored, get_preconditions(*call));
  if (pack(*updated.partner) == pack(*stored.partner)) return respond_with_portal(vault, *call, stored, {});
  schema::ChangeEntityT change;
  change.verb = ChangeType::put;
  change.entity = std::make_unique<Entity>(std::move(updated));
  change.expected = std::make_unique<Entity>(stored);
  call->send_request(std::move(change), [vault, call, new_secret](Reply& reply) {
    respond_with_portal(vault, *call, *reply.entity, new_secret);
  });
}

void show_portal(const VaultPtr& vault, const CallPtr& call, ViewReader&, const Entity& partner) {
  respond_with_portal(vault, *call, partner, {});
}

void put_selected_types(const VaultPtr& vault, const CallPtr& call, ViewReader&, const Entity& partner) {
  const json::Document body = call->parse_json_body();
  std::set<std::string> types;
  for (const json::Value type :
       body.root().require_object({"types"})["types"].get_items(limits::subscriptions_max)) {
    check_type_pattern(type.get_string(), type.get_path());
    types.emplace(type.get_string());
  }
  Entity updated = partner;
  select_types(*updated.partner, types);
  store_partner(vault, call, partner, std::move(updated));
}

void rotate_signing_secret(const VaultPtr& vault, const CallPtr& call, ViewReader&, const Entity& partner) {
  call->parse_json_body().root().require_object({});
  if (!delivery::is_http_url(partner.partner->url))
    throw RequestError(ErrorKind::conflict, "not_signed", "only deliveries over HTTP are signed");
  delivery::Credential keys = open_signing_keys(vault, partner);
  // Only the receiver knows which of the two it uses, so neither can be dropped.
  if (keys.size() > 1)
    throw RequestError(ErrorKind::conflict, "rotating",
                       "a rotation is in progress; finish or cancel it first");
  const std::string key = absl::HexStringToBytes(generate_secret());
  keys.emplace(std::to_string(keys.size() + 1), key);
  Entity updated = partner;
  set_signing_keys(vault, updated, keys);
  store_partner(vault, call, partner, std::move(updated), "whsec_" + absl::Base64Escape(key));
}

void end_secret_rotation(const VaultPtr& vault, std::string_view remaining_key, const CallPtr& call,
                         ViewReader&, const Entity& partner) {
  call->parse_json_body().root().require_object({});
  const delivery::Credential keys = open_signing_keys(vault, partner);
  if (keys.size() < 2) throw RequestError(ErrorKind::conflict, "not_rotating", "no rotation is in progress");
  delivery::Credential remaining;
  remaining.emplace("1", keys.get(remaining_key));
  Entity updated = partner;
  set_signing_keys(vault, updated, remaining);
  store_partner(vault, call, partner, std::move(updated));
}

}  // namespace

void add_portal_settings_routes(Routes& routes, const EngineSettings& settings) {
  const VaultPtr vault = std::make_shared<const delivery::CredentialVault>(settings.node.keyring);
  routes.push_back(make_portal_route("GET", "", std::bind_front(show_portal, vault)));
  routes.push_back(make_portal_route("PUT", "/subscriptions", std::bind_front(put_selected_types, vault)));
  routes.push_back(
      make_portal_route("POST", "/secret/rotate", std::bind_front(rotate_signing_secret, vault)));
  routes.push_back(
      make_portal_route("POST", "/secret/finish", std::bind_front(end_secret_rotation, vault, "2")));
  routes.push_back(
      make_portal_route("POST", "/secret/cancel", std::bind_front(end_secret_rotation, vault, "1")));
}

}  // namespace waybill::api
