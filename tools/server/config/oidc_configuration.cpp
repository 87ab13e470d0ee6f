#include "tools/server/config/oidc_configuration.hpp"

#include <fstream>

#include "events/support/json/names.hpp"
#include "tools/server/api/accounts/account_json.hpp"

namespace waybill {
namespace {

constexpr std::size_t oidc_group_count_max = 10'000;
constexpr std::size_t oidc_scope_count_max = 100;
constexpr Millis session_ms_min = 1'000;
constexpr Millis session_ms_max = 30 * Millis{86'400'000};

std::string read_oidc_url(json::Value setting) {
  std::string url(setting.get_nonempty_string());
  if (!api::is_secure_url(url))
    setting.throw_invalid_value("must be an https URL, or an http URL on loopback");
  if (url.find_first_of("?#") != url.npos) setting.throw_invalid_value("must have no query and no fragment");
  return url;
}

std::string read_oidc_certificates(json::Value setting, const std::filesystem::path& directory) {
  const std::filesystem::path path = directory / setting.get_nonempty_string();
  std::ifstream file(path);
  if (!file || !is_regular_file(path)) setting.throw_invalid_value("names no readable file");
  std::string pem(std::istreambuf_iterator<char>(file), {});
  if (!pem.contains("-----BEGIN CERTIFICATE-----"))
    setting.throw_invalid_value("must name a file of PEM certificates");
  return pem;
}

std::vector<schema::GrantT> read_group_grants(json::Value group) {
  if (!group.has_type(json::Type::object))
    group.throw_invalid_value(R"(must give a role for each domain, as in { default = "operator" })");
  std::vector<schema::GrantT> grants;
  for (const json::Value roles : group.get_members(limits::roles_max)) {
    check_domain_name(roles.key(), roles.get_path() + " names a domain that");
    for (const Role role : api::read_roles(roles)) {
      if (role == Role::partner)
        roles.throw_invalid_value("cannot be partner, which needs a token of its own");
      grants.push_back({.domain = std::string(roles.key()), .role = role});
    }
  }
  return grants;
}

}  // namespace

api::OidcSettings read_oidc_settings(json::Value table, const std::filesystem::path& directory) {
  table.require_object({"issuer", "client_id", "client_secret", "redirect_url", "scopes", "name_claim",
                        "groups_claim", "session_ms", "ca", "groups"});
  api::OidcSettings oidc;
  oidc.issuer = read_oidc_url(table["issuer"]);
  oidc.client_id = table["client_id"].get_nonempty_string();
  oidc.redirect_url = read_oidc_url(table["redirect_url"]);
  if (const auto secret = table["client_secret"]) oidc.client_secret = secret.get_nonempty_string();
  if (const auto scopes = table["scopes"]) {
    oidc.scopes.clear();
    for (const json::Value scope : scopes.get_items(oidc_scope_count_max))
      oidc.scopes.emplace_back(scope.get_nonempty_string());
  }
  if (const auto claim = table["name_claim"]) oidc.name_claim = claim.get_nonempty_string();
  if (const auto claim = table["groups_claim"]) oidc.groups_claim = claim.get_nonempty_string();
  if (const auto duration = table["session_ms"])
    oidc.session_ms = duration.get_integer(session_ms_min, session_ms_max);
  if (const auto ca = table["ca"]) oidc.ca = read_oidc_certificates(ca, directory);
  for (const json::Value group : table["groups"].get_members(oidc_group_count_max))
    oidc.grants_by_group.emplace(group.key(), read_group_grants(group));
  return oidc;
}

}  // namespace waybill
