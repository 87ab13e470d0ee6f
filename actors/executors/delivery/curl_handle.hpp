// A libcurl easy handle with the guards that every transfer has.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <curl/curl.h>

#include "actors/executors/delivery/address_policy.hpp"
#include "actors/executors/delivery/body_prefix.hpp"
#include "actors/executors/delivery/content_reader.hpp"
#include "actors/executors/delivery/credentials.hpp"

namespace waybill::delivery {

inline constexpr const char* user_agent = "waybill";

/// Receives a download in parts. It may throw, which ends the transfer.
using ByteSink = std::function<void(std::string_view bytes)>;

/// Owns the value of an option that takes a curl_slist. `get` returns null for an empty list.
class CurlStringList {
 public:
  void append(const std::string& line);
  curl_slist* get() const { return head_.get(); }

 private:
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> head_{nullptr, curl_slist_free_all};
};

/// Allows one protocol, follows no redirects, verifies TLS, and checks `addresses` before each connection.
/// `addresses` must outlive the handle.
///
/// With an egress proxy, a transfer takes several runs of libcurl. The first resolves the host and collects
/// its permitted addresses without connecting. Each later run requests a tunnel to one of those addresses.
/// The proxy never receives the host name, which it could resolve to an unchecked address.
class CurlHandle {
 public:
  CurlHandle(const AddressPolicy& addresses, const std::string& scheme, const Credential& tls);
  CurlHandle(const CurlHandle&) = delete;
  ~CurlHandle() { curl_easy_cleanup(easy_); }

  CURL* get() const { return easy_; }

  template <class Value>
  void set(CURLoption option, Value value) {
    if (const CURLcode code = curl_easy_setopt(easy_, option, value)) {
      throw std::runtime_error("libcurl rejected option " + std::to_string(option) + ": " +
                               curl_easy_strerror(code));
    }
  }

  /// Call before each transfer. An upload is read from `content`.
  void prepare(Millis timeout_ms, ContentReader* content = nullptr);
  /// Call after `prepare`. The reply's body goes to `sink` instead of `reply`.
  void set_reply_sink(ByteSink sink) { reply_sink_ = std::move(sink); }
  /// Call after each run of libcurl, with its result. Returns true if the transfer needs another run, in
  /// which case nothing has been sent to the partner yet.
  [[nodiscard]] bool prepare_next_run(CURLcode code);
  /// Makes the next transfer resolve the host again. Until then, tunnels go to the address that last worked.
  void reset_route();
  /// Trusts the system's certificate authorities as well as `tls.ca`.
  void trust_system_authorities();

  /// The last HTTP status or FTP reply code, or 0.
  long get_status() const;
  const std::string& reply() const { return reply_.text(); }
  /// The error message for a transfer that ended with `code`.
  std::string describe_error(CURLcode code) const;

 private:
  enum class Route { direct, trying_tunnel, tunnel };

  void set_timeout();
  /// The status of the proxy's last reply to CONNECT in this run, or 0.
  long get_proxy_status() const;
  std::string get_url() const;
  std::string describe_tunnel_target() const;
  bool requires_tunnel(const IpAddress& address) const;
  static curl_socket_t open_socket(void* self, curlsocktype, curl_sockaddr* target);
  static std::size_t write_reply_body(char* bytes, std::size_t, std::size_t size, void* self);
  static std::size_t read_request_body(char* bytes, std::size_t, std::size_t size, void* self);

  const AddressPolicy& addresses_;
  CURL* easy_;
  ContentReader* content_ = nullptr;
  BodyPrefix reply_;
  ByteSink reply_sink_;
  std::optional<IpAddress> forbidden_address_;
  bool has_opened_socket_ = false;
  /// Of the transfer, on the steady clock.
  Millis deadline_ = 0;
  Route route_ = Route::direct;
  /// Permitted addresses of the host to which no tunnel has been requested yet.
  std::vector<IpAddress> untried_addresses_;
  /// The address in the CONNECT request; an IPv6 address is in brackets.
  std::string tunnel_host_;
  CurlStringList connect_to_;
  /// The error with which a callback aborted the transfer.
  std::string callback_error_;
  char curl_error_[CURL_ERROR_SIZE] = {};
};

}  // namespace waybill::delivery
