// The settings `[oidc]`, which docs/sign-on.md describes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "events/support/time.hpp"
#include "schemas/entity_generated.h"

namespace waybill::api {

struct OidcSettings {
  std::string issuer;
  std::string client_id;
  /// Empty for a public client.
  std::string client_secret;
  /// The dashboard's URL.
  std::string redirect_url;
  /// Requested besides `openid`.
  std::vector<std::string> scopes = {"profile", "email"};
  std::string name_claim = "email";
  std::string groups_claim = "groups";
  /// A shorter session follows changes at the provider sooner, and needs more sign-ins.
  Millis session_ms = 8 * 3'600'000;
  /// PEM certificates to trust besides the system's authorities.
  std::string ca;
  std::map<std::string, std::vector<schema::GrantT>, std::less<>> grants_by_group;
};

/// Whether `url` is https, or http on loopback. Any other URL would expose codes and tokens.
bool is_secure_url(const std::string& url);

}  // namespace waybill::api
