// Hides a partner's credentials in what is stored of its requests and replies.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include <absl/strings/string_view.h>

#include "actors/executors/delivery/endpoint.hpp"

namespace waybill::delivery {

class CredentialRedactor {
 public:
  /// `basic_credentials` is the Base64 text in Authorization, or empty.
  CredentialRedactor(const Endpoint& endpoint, const std::string& basic_credentials);

  /// Also hides this header, and echoes of its value.
  void add_header(const std::string& name, const std::string& value);

  /// Returns `text` with each of the partner's credentials, and `bearer_token`, replaced.
  std::string redact_echoes(const std::string& text, const std::string& bearer_token) const;
  /// Both return the lines of an Evidence.
  std::string mask_request_headers(const std::string& head) const;
  std::string mask_response_headers(const std::string& head, const std::string& bearer_token) const;

 private:
  void add_credential(const std::string& credential);

  std::vector<std::pair<std::string, absl::string_view>> replacements_;
  std::vector<std::string> header_names_;
};

}  // namespace waybill::delivery
