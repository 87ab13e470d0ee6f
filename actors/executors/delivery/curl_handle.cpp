#include "actors/executors/delivery/curl_handle.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <sys/socket.h>

#include "actors/executors/delivery/egress_proxy.hpp"
#include "events/support/text.hpp"
#include "events/support/url.hpp"

namespace waybill::delivery {
namespace {

/// 407 is the standard status, but tinyproxy answers a wrong password with 401.
bool is_proxy_authentication_error(long status) { return status == 401 || status == 407; }

}  // namespace

void CurlStringList::append(const std::string& line) {
  curl_slist* const head = curl_slist_append(head_.get(), line.c_str());
  if (!head) throw std::bad_alloc();
  if (!head_) head_.reset(head);
}

CurlHandle::CurlHandle(const AddressPolicy& addresses, const std::string& scheme, const Credential& tls)
    : addresses_(addresses), easy_(curl_easy_init()) {
  if (!easy_) throw std::bad_alloc();
  set(CURLOPT_PROTOCOLS_STR, scheme.c_str());
  reset_route();
  // Overrides the variable no_proxy.
  set(CURLOPT_NOPROXY, "");
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_OPENSOCKETFUNCTION, open_socket);
  set(CURLOPT_OPENSOCKETDATA, this);
  set(CURLOPT_NOSIGNAL, 1L);
  // Otherwise a transfer that ends during a DNS lookup blocks the thread until the lookup completes.
  set(CURLOPT_QUICK_EXIT, 1L);
  set(CURLOPT_ERRORBUFFER, curl_error_);
  set(CURLOPT_WRITEFUNCTION, write_reply_body);
  set(CURLOPT_WRITEDATA, this);
  set(CURLOPT_READFUNCTION, read_request_body);
  set(CURLOPT_READDATA, this);
  // One connection per transfer, so that a stalled stream blocks no other.
  set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  set(CURLOPT_USERAGENT, user_agent);

  set(CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
  // libcurl parses the system's CA file only once if it is the sole source of trust.
  set(CURLOPT_CAPATH, nullptr);
  if (tls.contains("ca")) set(CURLOPT_CAINFO, nullptr);
  for (const auto& [option, name] : {std::pair{CURLOPT_CAINFO_BLOB, "ca"},
                                     {CURLOPT_SSLCERT_BLOB, "certificate"},
                                     {CURLOPT_SSLKEY_BLOB, "key"}}) {
    std::string pem = tls.get(name);
    curl_blob blob{pem.data(), pem.size(), CURL_BLOB_COPY};
    if (!pem.empty()) set(option, &blob);
  }
}

void CurlHandle::prepare(Millis timeout_ms, ContentReader* content) {
  content_ = content;
  reply_ = {};
  reply_sink_ = nullptr;
  forbidden_address_.reset();
  has_opened_socket_ = false;
  callback_error_.clear();
  curl_error_[0] = '\0';
  if (route_ != Route::tunnel) reset_route();
  deadline_ = add_saturating(system_clock().steady(), std::max<Millis>(timeout_ms, 1));
  set_timeout();
}

void CurlHandle::set_timeout() {
  // To libcurl, 0 is no limit.
  const long timeout_ms = std::clamp<long>(deadline_ - system_clock().steady(), 1, INT32_MAX);
  set(CURLOPT_TIMEOUT_MS, timeout_ms);
  // An address that never answers leaves half of the time for the others.
  set(CURLOPT_CONNECTTIMEOUT_MS, untried_addresses_.empty() ? 0L : timeout_ms / 2);
}

void CurlHandle::reset_route() {
  route_ = Route::direct;
  untried_addresses_.clear();
  // Empty rather than null: a proxy from the environment would connect where the address check cannot see.
  set(CURLOPT_PROXY, "");
  set(CURLOPT_HTTPPROXYTUNNEL, 0L);
  set(CURLOPT_CONNECT_TO, nullptr);
}

bool CurlHandle::prepare_next_run(CURLcode code) {
  if (route_ == Route::tunnel) return false;
  if (route_ == Route::direct) {
    if (code != CURLE_COULDNT_CONNECT) return false;
    // Many proxies have no IPv6 route.
    std::ranges::stable_partition(untried_addresses_, is_ipv4);
  } else if (const long status = get_proxy_status(); code == CURLE_OK || status / 100 == 2) {
    route_ = Route::tunnel;
    untried_addresses_.clear();
  } else if (is_proxy_authentication_error(status) || (!status && code != CURLE_OPERATION_TIMEDOUT)) {
    return false;  // The failure does not depend on the address.
  }
  if (untried_addresses_.empty()) return false;

  const IpAddress address = untried_addresses_.front();
  untried_addresses_.erase(untried_addresses_.begin());
  tunnel_host_ = is_ipv4(address) ? format_address(address) : fmt::format("[{}]", format_address(address));
  // With both ports empty this also applies to FTP data connections. TLS still verifies the URL's host.
  connect_to_ = {};
  connect_to_.append(fmt::format("::{}:", tunnel_host_));
  set(CURLOPT_CONNECT_TO, connect_to_.get());
  set(CURLOPT_PROXY, addresses_.get_proxy()->get_url().c_str());
  set(CURLOPT_HTTPPROXYTUNNEL, 1L);
  route_ = Route::trying_tunnel;
  forbidden_address_.reset();
  set_timeout();
  return true;
}

void CurlHandle::trust_system_authorities() {
  // libcurl ignores the CA file once it has a blob, but still reads the directory.
  char* default_directory = nullptr;
  curl_easy_getinfo(easy_, CURLINFO_CAPATH, &default_directory);
  set(CURLOPT_CAPATH, default_directory);
}

long CurlHandle::get_proxy_status() const {
  long status = 0;
  curl_easy_getinfo(easy_, CURLINFO_HTTP_CONNECTCODE, &status);
  return status;
}

long CurlHandle::get_status() const {
  long status = 0;
  curl_easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

std::string CurlHandle::describe_error(CURLcode code) const {
  if (!callback_error_.empty()) return callback_error_;
  if (forbidden_address_ && !has_opened_socket_)
    return "the host resolves to " + describe_forbidden_address(*forbidden_address_);
  const std::string message = to_valid_utf8(curl_error_[0] ? curl_error_ : curl_easy_strerror(code));
  if (route_ == Route::direct) return message;
  const std::string& proxy = addresses_.get_proxy()->get_authority();
  if (const long status = get_proxy_status(); status >= 300) {
    return fmt::format(
        "egress_proxy {} answered HTTP {} to CONNECT {}; check {}", proxy, status, describe_tunnel_target(),
        is_proxy_authentication_error(status) ? "the credentials in egress_proxy"
                                              : "that the proxy allows and can reach that address and port");
  }
  return route_ == Route::tunnel ? message
                                 : fmt::format("no tunnel through egress_proxy {}: {}", proxy, message);
}

std::string CurlHandle::get_url() const {
  char* url = nullptr;
  curl_easy_getinfo(easy_, CURLINFO_EFFECTIVE_URL, &url);
  return url;
}

std::string CurlHandle::describe_tunnel_target() const {
  const std::string url = get_url();
  // After the login, FTP requests a tunnel for each data connection. libcurl does not report its port.
  if (route_ == Route::tunnel && url.starts_with("ftp"))
    return tunnel_host_ + " on a passive data port, or for a new FTP login";
  return fmt::format("{}:{}", tunnel_host_,
                     ParsedUrl(url).get_part(CURLUPART_PORT, CURLU_DEFAULT_PORT).value_or(""));
}

bool CurlHandle::requires_tunnel(const IpAddress& address) const {
  const EgressProxy* proxy = addresses_.get_proxy();
  return proxy && !proxy->is_exception(get_url(), address);
}

curl_socket_t CurlHandle::open_socket(void* self, curlsocktype, curl_sockaddr* target) {
  auto& handle = *static_cast<CurlHandle*>(self);
  // On the other routes libcurl connects only to the proxy, whose address is the operator's choice.
  if (handle.route_ == Route::direct) {
    const std::optional<IpAddress> address = to_ip_address(target->addr);
    if (!address || !handle.addresses_.permits(*address)) {
      handle.forbidden_address_ = address;
      return CURL_SOCKET_BAD;
    }
    if (handle.requires_tunnel(*address)) {
      if (!std::ranges::contains(handle.untried_addresses_, *address))
        handle.untried_addresses_.push_back(*address);
      return CURL_SOCKET_BAD;
    }
  }
  handle.has_opened_socket_ = true;
  return socket(target->family, target->socktype | SOCK_CLOEXEC, target->protocol);
}

std::size_t CurlHandle::write_reply_body(char* bytes, std::size_t, std::size_t size, void* self) {
  auto& handle = *static_cast<CurlHandle*>(self);
  try {
    handle.reply_sink_ ? handle.reply_sink_({bytes, size}) : handle.reply_.add({bytes, size});
    return size;
  } catch (const std::exception& error) {
    handle.callback_error_ = error.what();
    return CURL_WRITEFUNC_ERROR;
  }
}

std::size_t CurlHandle::read_request_body(char* bytes, std::size_t, std::size_t size, void* self) {
  auto& handle = *static_cast<CurlHandle*>(self);
  try {
    std::size_t copied_size = 0;
    while (handle.content_ && copied_size < size) {
      const std::string_view chunk = handle.content_->read_chunk(size - copied_size);
      if (chunk.empty()) break;
      copied_size += chunk.copy(bytes + copied_size, chunk.size());
    }
    return copied_size;
  } catch (const std::exception& error) {
    handle.callback_error_ = error.what();
    return CURL_READFUNC_ABORT;
  }
}

}  // namespace waybill::delivery
