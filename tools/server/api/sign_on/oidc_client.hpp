// The requests to the OpenID provider in the authorization code flow.
#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "actors/executors/delivery/address_policy.hpp"
#include "events/support/json/shared_value.hpp"
#include "tools/server/api/sign_on/oidc_settings.hpp"

namespace waybill::api {

/// The random values of one sign-in.
struct SignInSecrets {
  std::string state, nonce, code_verifier;
};

/// What the provider states about a person.
struct OidcIdentity {
  std::string subject, name;
  std::vector<std::string> groups;
};

/// Serves one request to waybill, and caches nothing, so that a provider's new keys and endpoints apply at
/// once. The constructor and `fetch_identity` block, and throw a RequestError that gives the cause.
class OidcClient {
 public:
  /// Fetches the provider's discovery document. `settings` must outlive the client.
  OidcClient(const OidcSettings& settings, std::shared_ptr<const delivery::EgressProxy> proxy,
             std::stop_token stop_token);

  std::string make_authorization_url(const SignInSecrets& secrets) const;
  /// Empty if the provider has no end_session_endpoint.
  std::string make_end_session_url() const;
  /// Redeems the authorization code `code`.
  OidcIdentity fetch_identity(std::string_view code, const SignInSecrets& secrets) const;

 private:
  std::string get_endpoint(const char* name) const;
  /// Sends a POST if there is a `form`, and otherwise a GET.
  json::SharedValue fetch_json(const std::string& url, const std::string& authorization = {},
                               const std::string& form = {}) const;
  json::SharedValue fetch_tokens(std::string_view code, const SignInSecrets& secrets) const;
  json::SharedValue verify_claims(const json::SharedValue& tokens, const SignInSecrets& secrets) const;

  const OidcSettings& settings_;
  const delivery::AddressPolicy addresses_;
  const std::stop_token stop_token_;
  json::SharedValue metadata_;
};

}  // namespace waybill::api
