#include "actors/executors/http/token_source.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "actors/executors/http/http_outcome.hpp"
#include "events/support/json/shared_value.hpp"
#include "events/support/url.hpp"

namespace waybill::delivery {
namespace {

constexpr double token_seconds_default = 3600;
constexpr double token_seconds_max = 86'400;
/// A token is refreshed this long before it expires, or at half its lifetime if that is later.
constexpr Millis token_margin_ms = 60'000;

/// Null if `body` is not JSON.
json::SharedValue parse_token_reply(std::string_view body) try {
  return json::SharedValue(body);
} catch (const RequestError&) {
  return {};
}

/// From RFC 6749 (4.1.2.1 and 5.2) and RFC 8707. Any other text in a reply may quote a secret.
constexpr auto token_error_codes = std::to_array<std::string_view>(
    {"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type",
     "invalid_scope", "invalid_target", "access_denied", "server_error", "temporarily_unavailable"});

bool has_client_in_body(const Credential& auth) { return auth.get("client_authentication") == "body"; }

std::string build_token_form(const Credential& auth) {
  std::string form = "grant_type=client_credentials";
  const auto add_field = [&](std::string_view name, std::string_view value) {
    form += fmt::format("&{}={}", percent_encode(name), percent_encode(value));
  };
  if (auth.contains("scope")) add_field("scope", auth.get("scope"));
  if (has_client_in_body(auth)) {
    for (const char* name : {"client_id", "client_secret"}) add_field(name, auth.get(name));
  }
  for (const auto& [name, value] : auth) {
    if (name.starts_with(token_parameter_prefix))
      add_field(name.substr(token_parameter_prefix.size()), value);
  }
  return form;
}

}  // namespace

TokenSource::TokenSource(const Endpoint& endpoint, const AddressPolicy& addresses, CurlMulti& multi,
                         FairQueue& handshakes, FetchCallback on_fetched)
    : endpoint_(endpoint),
      multi_(multi),
      handshakes_(handshakes),
      on_fetched_(std::move(on_fetched)),
      url_(PartnerUrl::parse(endpoint.credentials.auth.get("token_url"))),
      form_(build_token_form(endpoint.credentials.auth)),
      handle_(addresses, url_.scheme, endpoint.credentials.tls) {
  // The token endpoint is often a public identity provider, although the partner has a private CA.
  if (endpoint.credentials.tls.contains("ca")) handle_.trust_system_authorities();
  // Token requests are rare, and a connection that is not kept cannot become stale.
  handle_.set(CURLOPT_FORBID_REUSE, 1L);
  headers_.append("Accept: application/json");
  handle_.set(CURLOPT_URL, url_.text.c_str());
  handle_.set(CURLOPT_HTTPHEADER, headers_.get());
  handle_.set(CURLOPT_POSTFIELDS, form_.c_str());
  const Credential& auth = endpoint.credentials.auth;
  if (has_client_in_body(auth)) return;
  handle_.set(CURLOPT_USERNAME, percent_encode(auth.get("client_id")).c_str());
  handle_.set(CURLOPT_PASSWORD, percent_encode(auth.get("client_secret")).c_str());
}

void TokenSource::fetch() {
  if (!std::exchange(is_fetching_, true)) handshakes_.push(handshake_entry_);
}

void TokenSource::start_request() {
  request_time_ = system_clock().steady();
  try {
    transfer_.start(endpoint_.settings->timeout_ms);
  } catch (const std::exception& error) {
    finish(error.what());
  }
}

void TokenSource::invalidate_token(const std::string& token) {
  if (token == token_) refresh_time_ = 0;
}

void TokenSource::finish(const std::string& failure) {
  multi_.remove(handle_.get());
  is_fetching_ = false;
  on_fetched_(failure.empty() ? "" : "no OAuth token: " + failure);
}

std::string TokenSource::parse_reply() {
  const json::SharedValue reply = parse_token_reply(handle_.reply());
  if (!is_success_status(handle_.get_status())) {
    const std::string error = reply["error"].get_text();
    return fmt::format("token_url answered HTTP {}{}", handle_.get_status(),
                       std::ranges::contains(token_error_codes, error) ? ' ' + error : "");
  }
  std::string token = reply["access_token"].is_string() ? reply["access_token"].get_text() : "";
  // The token goes into a header.
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph))
    return "the reply of token_url has no usable access_token";
  token_ = std::move(token);

  // Some servers give the number as a string.
  double seconds = 0;
  if (!absl::SimpleAtod(reply["expires_in"].get_text(), &seconds)) seconds = token_seconds_default;
  const auto lifetime_ms = static_cast<Millis>(std::fmin(std::fmax(seconds, 0.0), token_seconds_max) * 1000);
  refresh_time_ = system_clock().steady() + std::max(lifetime_ms - token_margin_ms, lifetime_ms / 2);
  return {};
}

}  // namespace waybill::delivery
