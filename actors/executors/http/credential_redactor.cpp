#include "actors/executors/http/credential_redactor.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include "events/support/credential_masking.hpp"
#include "events/support/url.hpp"

namespace waybill::delivery {
namespace {

/// Redacting a shorter value would also match ordinary words.
constexpr std::size_t redacted_bytes_min = 6;

}  // namespace

CredentialRedactor::CredentialRedactor(const Endpoint& endpoint, const std::string& basic_credentials) {
  const Credentials& credentials = endpoint.credentials;
  add_credential(basic_credentials);
  for (const char* name : {"password", "client_secret"}) add_credential(credentials.auth.get(name));
  for (const auto& [name, key] : credentials.secret) add_credential(absl::Base64Escape(key));
  for (const auto& [name, value] : credentials.headers) add_header(name, value);
  std::vector<std::string> query_credentials;
  mask_url(endpoint.url.text, &query_credentials);
  for (const std::string& credential : query_credentials) {
    add_credential(credential);
    if (credential.contains('%')) add_credential(percent_decode(credential));
  }
}

void CredentialRedactor::add_header(const std::string& name, const std::string& value) {
  header_names_.push_back(name);
  add_credential(value);
  // The token in `Bearer TOKEN`.
  if (value.contains(' ')) add_credential(value.substr(value.rfind(' ') + 1));
}

void CredentialRedactor::add_credential(const std::string& credential) {
  if (credential.size() >= redacted_bytes_min) replacements_.emplace_back(credential, hidden_marker);
}

std::string CredentialRedactor::redact_echoes(const std::string& text,
                                              const std::string& bearer_token) const {
  if (bearer_token.size() < redacted_bytes_min) return absl::StrReplaceAll(text, replacements_);
  return absl::StrReplaceAll(absl::StrReplaceAll(text, {{bearer_token, hidden_marker}}), replacements_);
}

std::string CredentialRedactor::mask_request_headers(const std::string& head) const {
  return mask_headers(head, header_names_);
}

std::string CredentialRedactor::mask_response_headers(const std::string& head,
                                                      const std::string& bearer_token) const {
  return mask_headers(redact_echoes(head, bearer_token), header_names_);
}

}  // namespace waybill::delivery
