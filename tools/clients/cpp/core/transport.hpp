// Sends one HTTP request with libcurl, without retries.
#pragma once

#include <string>

#include "tools/clients/cpp/core/api_client.hpp"

namespace waybill::client {

struct TransferResult {
  Response response;
  /// The transfer error. Empty if a complete response was received.
  std::string error;
  /// No connection was established, so the server did not receive the request.
  bool is_unsent = false;
  /// A retry would fail in the same way, or the body cannot be read again.
  bool is_final = false;
  Millis retry_after_ms = 0;
};

/// Whether the host of `url` is a loopback address. Throws unless the scheme is http or https.
bool is_loopback_url(const std::string& url);

class ApiClient::Transport {
 public:
  explicit Transport(const ConnectionOptions& connection);
  ~Transport();

  TransferResult perform(const ApiRequest& request);

 private:
  std::string build_url(const ApiRequest& request) const;

  const ConnectionOptions& connection_;
  bool is_loopback_;
  /// libcurl's multi handle, which keeps the connection open between requests.
  void* pool_;
};

}  // namespace waybill::client
