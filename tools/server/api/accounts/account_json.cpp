#include "tools/server/api/accounts/account_json.hpp"

namespace waybill::api {

std::set<Role> read_roles(json::Value value) {
  if (!value.has_type(json::Type::array)) return {Role(value.get_choice_index(role_names))};
  std::set<Role> roles;
  for (const json::Value item : value.get_items(std::size(role_names)))
    roles.insert(Role(item.get_choice_index(role_names)));
  if (roles.empty()) value.throw_invalid_value("must name a role; omit the domain to give none");
  return roles;
}

void write_roles(JsonWriter& out, const Caller& caller) {
  out.key("roles").begin_object();
  for (const auto& [domain, roles] : caller.roles) {
    out.key(domain);
    if (roles.size() > 1) out.begin_array();
    for (const Role role : roles) out.string(get_role_name(role));
    if (roles.size() > 1) out.end_array();
  }
  out.end_object();
  if (caller.partner_grant) out.key("partner").string(caller.partner_grant->partner);
}

void write_user(JsonWriter& out, const Entity& user, std::string_view token) {
  write_roles(out.begin_object().key("name").string(user.name), make_caller(user));
  const bool is_provider_user = !user.user->issuer.empty();
  out.key("revoked")
      .boolean(user.user->token_sha256.empty() && !is_provider_user)
      .member_if_set("token", token);
  if (is_provider_user) {
    out.key("issuer").string(user.user->issuer).key("subject").string(user.user->subject_id);
    out.key("sessions").begin_array();
    for (const auto& session : user.user->sessions)
      out.begin_object().key("expires_at").time(session->expires_at).end_object();
    out.end_array();
  }
  if (const Timestamp expiry = user.user->token_expires_at) out.key("token_expires_at").time(expiry);
  out.key("created_at").time(user.created_at).key("updated_at").time(user.updated_at).end_object();
}

void write_domain(JsonWriter& out, std::string_view name, Timestamp created_at, ShardId shard,
                  bool publish_output) {
  out.begin_object().key("name").string(name).key("shard").number(shard);
  out.key("publish_output").boolean(publish_output);
  out.key("created_at").time_or_null(created_at).end_object();
}

}  // namespace waybill::api
