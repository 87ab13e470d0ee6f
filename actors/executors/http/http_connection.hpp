// A keep-alive connection to a partner's HTTP server.
//
// libcurl does DNS, connect and TLS, and Beast parses the replies. A libcurl transfer per request would add
// two thirds to the delivery thread's CPU time (docs/benchmarks.md).
#pragma once

#include <functional>
#include <optional>
#include <string>

#include <boost/intrusive/list.hpp>

#include "actors/executors/delivery/endpoint.hpp"
#include "actors/executors/http/curl_transfer.hpp"
#include "actors/executors/http/http_outcome.hpp"
#include "actors/executors/http/http_reply.hpp"

namespace waybill::delivery {

struct HttpRequest {
  /// The head, and the start of the body.
  std::string_view initial_bytes;
  /// The source of the remainder of the body.
  BodySource* remaining_body = nullptr;
  bool is_head = false;
  bool needs_new_connection = false;
  /// How much of the reply's body is kept.
  std::size_t reply_bytes_max = BodyPrefix::default_bytes_max;
};

class HttpConnection;

/// The open connections of one thread that have no request, least recently used first.
struct IdleConnections {
  /// Positive. The first connection is closed when there are more.
  std::size_t count_max;
  boost::intrusive::list<HttpConnection, boost::intrusive::base_hook<boost::intrusive::list_base_hook<>>>
      list = {};
};

/// Shared by the connections to one server.
struct ServerState {
  /// The connections that are still waiting for their first reply.
  int unconfirmed_connection_count = 0;
};

/// Used only on the thread of `multi`. Connects on first use, and reconnects with its last TLS session after
/// a close. Never resends a request, so that every send is recorded and counts toward the rate limit.
class HttpConnection : public boost::intrusive::list_base_hook<> {
 public:
  /// `failure` is empty if a complete reply was received. Both arguments are valid only during the call,
  /// which must not destroy the connection or send on it.
  using ReplyCallback = std::function<void(const HttpReply&, const std::string& failure)>;

  HttpConnection(const Endpoint& endpoint, const TransportContext& transport_context, CurlMulti& multi,
                 IdleConnections& idle_connections, ServerState& server);
  HttpConnection(const HttpConnection&) = delete;
  /// Does not call the callback of an in-flight request.
  ~HttpConnection() { close(); }

  /// `request` and `on_reply` must stay valid until `on_reply` is called, which may happen before this
  /// returns. Call `close_unless_reusable` first.
  void send(const HttpRequest& request, Millis timeout_ms, const ReplyCallback& on_reply);
  bool is_open() const { return socket_ != CURL_SOCKET_BAD; }
  /// Between requests: closes the connection if it has expired, or the server has closed it or sent
  /// unsolicited bytes.
  void close_unless_reusable();
  /// Whether this object is too old to reconnect.
  bool is_session_expired() const;
  /// Whether any byte of the last request was written.
  bool has_sent_request() const { return has_sent_request_; }
  /// Of the last request, if it failed.
  ExchangeError get_error() const { return error_; }

 private:
  void close();
  void on_connected(CURLcode code);
  void on_socket_ready();
  void watch_idle();
  void unlink_idle();
  void set_unconfirmed(bool is_unconfirmed);
  void advance(bool may_have_input);
  std::optional<std::string> exchange_bytes(bool may_have_input);
  CURLcode write();
  bool read();
  void record_disconnect();
  void finish(const std::string& failure);

  CurlMulti& multi_;
  IdleConnections& idle_connections_;
  ServerState& server_;
  /// libcurl searches its pool for the connection on each read and write, so each connection has its own
  /// pool.
  std::unique_ptr<CURLSH, CURLSHcode (*)(CURLSH*)> pool_{curl_share_init(), curl_share_cleanup};
  CurlHandle handle_;
  CurlTransfer connect_transfer_{multi_, handle_, [this](CURLcode code) { on_connected(code); }};
  CurlMulti::ReadyCallback ready_callback_ = [this] { on_socket_ready(); };
  curl_socket_t socket_ = CURL_SOCKET_BAD;
  const Millis max_age_ms_;
  /// On the steady clock: from then on, the open connection takes no further request.
  Millis expires_at_ = 0;
  /// The same, but also bounded by the server's idle timeout.
  Millis reusable_until_ = 0;
  const Millis creation_time_ = system_clock().steady();
  /// `offered` from the first handshake on; `disabled` once a later handshake has failed.
  enum class Resumption { none, offered, disabled } resumption_ = Resumption::none;
  bool is_unconfirmed_ = false;

  /// Null between requests.
  const ReplyCallback* on_reply_ = nullptr;
  HttpRequest request_;
  std::string_view unsent_;
  bool has_sent_request_ = false;
  std::optional<ReplyReader> reader_;
  /// The connection was open before this request, and no byte of the reply has arrived.
  bool may_be_stale_ = false;
  ExchangeError error_ = ExchangeError::other;
  /// On the steady clock: when the request began, and when it fails or the idle connection is checked.
  Millis start_time_ = 0, deadline_ = 0;
};

}  // namespace waybill::delivery
