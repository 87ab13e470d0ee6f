#include "tools/server/api/sign_on/oidc_client.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "actors/executors/delivery/curl_handle.hpp"
#include "events/support/hash.hpp"
#include "events/support/json/document.hpp"
#include "events/support/json/names.hpp"
#include "events/support/text.hpp"
#include "events/support/url.hpp"
#include "tools/server/api/sign_on/id_token.hpp"

namespace waybill::api {
namespace {

constexpr Millis provider_timeout_ms = 10'000;
constexpr std::size_t provider_response_bytes_max = limits::mib;

using FormFields = std::vector<std::pair<std::string_view, std::string_view>>;

RequestError make_provider_error(const std::string& detail) {
  return {ErrorKind::unavailable, "provider_error", to_valid_utf8(detail, limits::message_bytes_max)};
}

RequestError make_identity_error(const std::string& detail) {
  return {ErrorKind::forbidden, "invalid_identity", detail};
}

std::string encode_form_fields(const FormFields& fields) {
  std::string form;
  for (const auto& [name, value] : fields)
    form += fmt::format("{}{}={}", form.empty() ? "" : "&", name, percent_encode(value));
  return form;
}

std::string append_query_fields(const std::string& url, const FormFields& fields) {
  return url + (url.contains('?') ? '&' : '?') + encode_form_fields(fields);
}

std::size_t append_provider_response(char* bytes, std::size_t, std::size_t size, void* body) {
  const std::string& text = static_cast<std::string*>(body)->append(bytes, size);
  return text.size() > provider_response_bytes_max ? 0 : size;
}

int check_transfer_stopped(void* stop_token, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const std::stop_token*>(stop_token)->stop_requested();
}

/// Null if `body` is not JSON.
json::SharedValue parse_provider_response(const std::string& body) try {
  return json::SharedValue(body);
} catch (const RequestError&) {
  return {};
}

/// `name` is a claim's name or, if there is no such claim, a path such as realm_access.roles.
json::SharedValue find_identity_claim(const json::SharedValue& claims, const std::string& name) {
  if (!claims[name].is_null()) return claims[name];
  json::SharedValue value = claims;
  for (const auto segment : absl::StrSplit(name, '.')) value = value[std::string(segment)];
  return value;
}

std::string read_identity_name(const json::SharedValue& claims, const std::string& name_claim) {
  const json::SharedValue name = find_identity_claim(claims, name_claim);
  if (!name.is_string()) {
    throw make_identity_error(
        fmt::format("the provider sent no claim \"{}\"; add its scope to oidc.scopes, or set oidc.name_claim",
                    name_claim));
  }
  // Otherwise a person could appear in the audit trail under another's address.
  if (name_claim == "email" && claims["email_verified"].get_text() == "false") {
    throw make_identity_error(
        fmt::format("the provider has not verified the address {}; verify it there, or set oidc.name_claim",
                    make_excerpt(name.get_text())));
  }
  if (const auto violation = find_name_violation(name.get_text()); !violation.empty())
    throw make_identity_error(
        fmt::format("the claim \"{}\" is the user's name, so it {}", name_claim, violation));
  return name.get_text();
}

}  // namespace

// The administrator chose the provider, so it may have a private address.
OidcClient::OidcClient(const OidcSettings& settings, std::shared_ptr<const delivery::EgressProxy> proxy,
                       std::stop_token stop_token)
    : settings_(settings),
      addresses_({"0.0.0.0/0", "::/0"}, std::move(proxy)),
      stop_token_(std::move(stop_token)),
      metadata_(fetch_json(std::string(absl::StripSuffix(settings.issuer, "/")) +
                           "/.well-known/openid-configuration")) {
  if (metadata_["issuer"].get_text() == settings.issuer) return;
  throw make_provider_error(
      fmt::format("oidc.issuer is \"{}\", but the provider's discovery document has \"{}\"", settings.issuer,
                  metadata_["issuer"].get_text()));
}

std::string OidcClient::get_endpoint(const char* name) const {
  std::string url = metadata_[name].get_text();
  if (is_secure_url(url)) return url;
  throw make_provider_error(fmt::format("the provider's {} must be an https URL, not \"{}\"", name, url));
}

json::SharedValue OidcClient::fetch_json(const std::string& url, const std::string& authorization,
                                         const std::string& form) const {
  delivery::Credential tls;
  if (!settings_.ca.empty()) tls["ca"] = settings_.ca;
  delivery::CurlStringList headers;
  headers.append("Accept: application/json");
  if (!authorization.empty()) headers.append("Authorization: " + authorization);
  std::string body;
  delivery::CurlHandle curl(addresses_, "http,https", tls);
  if (!tls.empty()) curl.trust_system_authorities();
  curl.set(CURLOPT_URL, url.c_str());
  curl.set(CURLOPT_HTTPHEADER, headers.get());
  if (!form.empty()) curl.set(CURLOPT_POSTFIELDS, form.c_str());
  curl.set(CURLOPT_WRITEFUNCTION, append_provider_response);
  curl.set(CURLOPT_WRITEDATA, &body);
  curl.set(CURLOPT_NOPROGRESS, 0L);
  curl.set(CURLOPT_XFERINFOFUNCTION, check_transfer_stopped);
  curl.set(CURLOPT_XFERINFODATA, &stop_token_);
  curl.prepare(provider_timeout_ms);
  CURLcode code = curl_easy_perform(curl.get());
  while (curl.prepare_next_run(code)) code = curl_easy_perform(curl.get());
  if (body.size() > provider_response_bytes_max)
    throw make_provider_error(fmt::format("the response from {} is larger than 1 MiB", url));
  if (code != CURLE_OK)
    throw make_provider_error(fmt::format("cannot reach {}: {}", url, curl.describe_error(code)));

  json::SharedValue response = parse_provider_response(body);
  if (curl.get_status() == 200 && !response.is_null()) return response;
  const std::string error = response["error"].get_text();
  if (error == "invalid_grant")
    throw make_invalid_request(
        "code has expired, was already used, or is from another sign-in; sign in again");
  throw make_provider_error(
      fmt::format("{} answered HTTP {}: {}", url, curl.get_status(),
                  error.empty() ? "no usable JSON" : error + " " + response["error_description"].get_text()));
}

std::string OidcClient::make_authorization_url(const SignInSecrets& secrets) const {
  std::string scope = "openid";
  for (const std::string& name : settings_.scopes) {
    if (name != "openid") scope += ' ' + name;
  }
  return append_query_fields(
      get_endpoint("authorization_endpoint"),
      {{"response_type", "code"},
       {"client_id", settings_.client_id},
       {"redirect_uri", settings_.redirect_url},
       {"scope", scope},
       {"state", secrets.state},
       {"nonce", secrets.nonce},
       {"code_challenge", absl::WebSafeBase64Escape(std::string(as_bytes(sha256(secrets.code_verifier))))},
       {"code_challenge_method", "S256"}});
}

std::string OidcClient::make_end_session_url() const {
  const std::string url = metadata_["end_session_endpoint"].get_text();
  return is_secure_url(url) ? append_query_fields(url, {{"client_id", settings_.client_id}}) : "";
}

json::SharedValue OidcClient::fetch_tokens(std::string_view code, const SignInSecrets& secrets) const {
  FormFields form = {{"grant_type", "authorization_code"},
                     {"code", code},
                     {"redirect_uri", settings_.redirect_url},
                     {"code_verifier", secrets.code_verifier}};
  const auto methods = metadata_["token_endpoint_auth_methods_supported"].get_items();
  const bool accepts_basic = methods.empty() || std::ranges::any_of(methods, [](const auto& method) {
                               return method.get_text() == "client_secret_basic";
                             });
  std::string authorization;
  if (!settings_.client_secret.empty() && accepts_basic) {
    authorization = "Basic " + absl::Base64Escape(percent_encode(settings_.client_id) + ':' +
                                                  percent_encode(settings_.client_secret));
  } else {
    form.emplace_back("client_id", settings_.client_id);
    if (!settings_.client_secret.empty()) form.emplace_back("client_secret", settings_.client_secret);
  }
  return fetch_json(get_endpoint("token_endpoint"), authorization, encode_form_fields(form));
}

json::SharedValue OidcClient::verify_claims(const json::SharedValue& tokens,
                                            const SignInSecrets& secrets) const {
  const json::SharedValue key_set = fetch_json(get_endpoint("jwks_uri"));
  try {
    return json::SharedValue(verify_id_token(
        tokens["id_token"].get_text(), json::Document(key_set.get_raw_json(), "the JWK Set", {}).root(),
        {settings_.issuer, settings_.client_id, secrets.nonce, system_clock().now()}));
  } catch (const RequestError& error) {
    throw make_identity_error(fmt::format("the provider's ID token is invalid: {}", error.what()));
  }
}

OidcIdentity OidcClient::fetch_identity(std::string_view code, const SignInSecrets& secrets) const {
  const json::SharedValue tokens = fetch_tokens(code, secrets);
  const json::SharedValue id_claims = verify_claims(tokens, secrets);
  OidcIdentity identity{.subject = id_claims["sub"].get_text()};

  // In this flow, a provider may give all other claims only at its UserInfo endpoint.
  json::SharedValue user_info;
  const auto select_claims = [&](const std::string& name) {
    if (!find_identity_claim(id_claims, name).is_null() || metadata_["userinfo_endpoint"].is_null())
      return id_claims;
    if (!user_info.is_null()) return user_info;
    const std::string access_token = tokens["access_token"].get_text();
    if (!std::ranges::all_of(access_token, absl::ascii_isprint))
      throw make_provider_error("the provider's access_token is not printable ASCII");
    user_info = fetch_json(get_endpoint("userinfo_endpoint"), "Bearer " + access_token);
    if (user_info["sub"].get_text() != identity.subject)
      throw make_identity_error("the provider's UserInfo response has another sub than its ID token");
    return user_info;
  };
  identity.name = read_identity_name(select_claims(settings_.name_claim), settings_.name_claim);
  const json::SharedValue groups =
      find_identity_claim(select_claims(settings_.groups_claim), settings_.groups_claim);
  if (groups.is_string()) identity.groups.push_back(groups.get_text());
  for (const json::SharedValue& group : groups.get_items()) identity.groups.push_back(group.get_text());
  return identity;
}

}  // namespace waybill::api
