// The stored settings to which a partner's PATCH applies.
#include <algorithm>

#include <absl/strings/match.h>

#include "actors/executors/delivery/credentials.hpp"
#include "events/support/buffers.hpp"
#include "tools/server/api/partners/partner_json.hpp"
#include "tools/server/engine/engine_settings.hpp"

namespace waybill::api {
namespace {

delivery::Credentials open_stored_credential(const EngineSettings& engine_settings, const Entity& partner,
                                             std::string_view field) try {
  schema::PartnerT settings;
  for (const auto& sealed : partner.partner->credentials) {
    if (sealed->field == field) settings.credentials.push_back(clone(sealed));
  }
  return delivery::CredentialVault(engine_settings.node.keyring).open(partner.domain, partner.name, settings);
} catch (const std::runtime_error& error) {
  throw RequestError(ErrorKind::conflict, "settings_error", error.what());
}

/// Omits the members that `changes` has in any letter case, because header names ignore it.
std::string format_unchanged_members(const delivery::Credential& credential, json::Value changes) {
  std::vector<std::string> changed_names;
  for (const json::Value change : changes.get_members(2 * limits::headers_max))
    changed_names.emplace_back(change.key());
  std::string text;
  JsonWriter out(text);
  out.begin_object();
  for (const auto& [name, value] : credential) {
    const auto is_same_name = [&](const std::string& other) { return absl::EqualsIgnoreCase(name, other); };
    if (std::ranges::none_of(changed_names, is_same_name)) out.key(name).string(value);
  }
  out.end_object();
  return text;
}

}  // namespace

// `auth` is never merged: a new `token_url` would receive the stored `client_secret`.
void adjust_partner_settings(const EngineSettings& engine_settings, const Entity& stored, json::Value patch,
                             std::map<std::string, std::string, std::less<>>& settings) {
  // The shard then derives them from the partner's selection and the new allowed types.
  if (!stored.partner->allowed_types.empty()) settings.erase("subscriptions");
  for (const auto& [field, member] :
       {std::pair{"headers", &delivery::Credentials::headers}, {"tls", &delivery::Credentials::tls}}) {
    if (!patch[field].has_type(json::Type::object)) continue;
    settings[field] = format_unchanged_members(open_stored_credential(engine_settings, stored, field).*member,
                                               patch[field]);
  }
}

}  // namespace waybill::api
