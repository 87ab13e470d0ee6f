// Fetches and caches a partner's OAuth 2 access token, using the client credentials grant (RFC 6749, 4.4).
#pragma once

#include <functional>
#include <string>

#include "actors/executors/delivery/endpoint.hpp"
#include "actors/executors/http/curl_transfer.hpp"
#include "actors/executors/http/fair_queue.hpp"

namespace waybill::delivery {

/// Belongs to the thread of `multi`.
class TokenSource {
 public:
  /// `failure` is empty if a token was obtained.
  using FetchCallback = std::function<void(const std::string& failure)>;

  TokenSource(const Endpoint& endpoint, const AddressPolicy& addresses, CurlMulti& multi,
              FairQueue& handshakes, FetchCallback on_fetched);

  bool has_valid_token() const { return system_clock().steady() < refresh_time_; }
  const std::string& token() const { return token_; }
  /// On the steady clock: when the latest request left the handshake queue.
  Millis get_request_time() const { return request_time_; }
  /// Requests a token, unless a request is already queued or in flight.
  void fetch();
  /// Stops using `token`, unless a newer one has replaced it already.
  void invalidate_token(const std::string& token);

 private:
  void start_request();
  void finish(const std::string& failure);
  /// Returns an error message, or an empty string on success.
  std::string parse_reply();

  const Endpoint& endpoint_;
  CurlMulti& multi_;
  FairQueue& handshakes_;
  FairQueue::Entry handshake_entry_{[this] {
    start_request();
    return false;
  }};
  FetchCallback on_fetched_;
  PartnerUrl url_;
  CurlStringList headers_;
  std::string form_;
  CurlHandle handle_;
  CurlTransfer transfer_{multi_, handle_, [this](CURLcode code) {
                           finish(code == CURLE_OK ? parse_reply() : handle_.describe_error(code));
                         }};
  bool is_fetching_ = false;
  std::string token_;
  Millis request_time_ = 0;
  Millis refresh_time_ = 0;
};

}  // namespace waybill::delivery
