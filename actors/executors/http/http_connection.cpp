#include "actors/executors/http/http_connection.hpp"
#include "events/support/assert.hpp"

#include <array>
#include <utility>

#include <fmt/format.h>
#include <openssl/ssl.h>

namespace waybill::delivery {
namespace {

/// Subtracted from the server's idle timeout, since a request that raced with the close would fail.
constexpr Millis idle_timeout_margin_ms = 500;
/// A server that serves one connection at a time accepts the next only after the idle one is closed. So at
/// this interval an idle connection checks whether another is waiting for its first reply.
constexpr Millis idle_check_interval_ms = 3'000;
/// A resumed handshake does not verify the certificate again, so this bounds the use of an expired one.
constexpr Millis tls_session_age_ms_max = 3'600'000;
/// Keeps the state of an idle connection in NAT gateways and firewalls, and detects its loss.
constexpr long tcp_keepalive_seconds = 30;
constexpr long dns_cache_seconds_max = 60;
/// Bounds the time that one connection can block the others.
constexpr int reads_per_iteration_max = 16;

/// libcurl disables TLS 1.2 session tickets, and many servers have no other way to resume a session.
CURLcode enable_session_tickets(CURL*, void* context, void*) {
  SSL_CTX_clear_options(static_cast<SSL_CTX*>(context), SSL_OP_NO_TICKET);
  return CURLE_OK;
}

}  // namespace

HttpConnection::HttpConnection(const Endpoint& endpoint, const TransportContext& transport_context,
                               CurlMulti& multi, IdleConnections& idle_connections, ServerState& server)
    : multi_(multi),
      idle_connections_(idle_connections),
      server_(server),
      handle_(transport_context.addresses, endpoint.url.scheme, endpoint.credentials.tls),
      max_age_ms_(transport_context.connection_max_age_ms) {
  if (curl_share_setopt(pool_.get(), CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT)) throw std::bad_alloc();
  handle_.set(CURLOPT_SHARE, pool_.get());
  handle_.set(CURLOPT_URL, endpoint.url.text.c_str());
  handle_.set(CURLOPT_CONNECT_ONLY, 1L);
  handle_.set(CURLOPT_SSL_CTX_FUNCTION, enable_session_tickets);
  handle_.set(CURLOPT_TCP_KEEPALIVE, 1L);
  handle_.set(CURLOPT_TCP_KEEPIDLE, tcp_keepalive_seconds);
  handle_.set(CURLOPT_TCP_KEEPINTVL, tcp_keepalive_seconds);
  // So that the replacement of an expired connection does not get the same cached address.
  handle_.set(CURLOPT_DNS_CACHE_TIMEOUT, std::min<long>(max_age_ms_ / 2 / 1000, dns_cache_seconds_max));
}

void HttpConnection::send(const HttpRequest& request, Millis timeout_ms, const ReplyCallback& on_reply) {
  WAYBILL_ASSERT(!on_reply_, "the connection already has a request in flight");
  start_time_ = system_clock().steady();
  unlink_idle();
  if (request.needs_new_connection) close();
  may_be_stale_ = is_open();
  error_ = ExchangeError::other;
  request_ = request;
  unsent_ = request.initial_bytes;
  has_sent_request_ = false;
  reader_.emplace(request.is_head, request.reply_bytes_max);
  deadline_ = add_saturating(start_time_, std::max<Millis>(timeout_ms, 1));
  on_reply_ = &on_reply;
  if (is_open()) return advance(/*may_have_input=*/false);
  expires_at_ = start_time_ + max_age_ms_;
  set_unconfirmed(true);
  connect_transfer_.start(timeout_ms);
}

void HttpConnection::close() {
  if (is_open()) multi_.unwatch_connection(std::exchange(socket_, CURL_SOCKET_BAD));
  multi_.remove(handle_.get());
  on_reply_ = nullptr;
  unlink_idle();
  set_unconfirmed(false);
}

void HttpConnection::close_unless_reusable() {
  if (!is_open()) return;
  char byte = 0;
  std::size_t size = 0;
  if (system_clock().steady() >= reusable_until_ ||
      curl_easy_recv(handle_.get(), &byte, 1, &size) != CURLE_AGAIN)
    close();
}

bool HttpConnection::is_session_expired() const {
  return system_clock().steady() - creation_time_ >= tls_session_age_ms_max;
}

void HttpConnection::unlink_idle() {
  if (is_linked()) idle_connections_.list.erase(idle_connections_.list.iterator_to(*this));
}

void HttpConnection::set_unconfirmed(bool is_unconfirmed) {
  server_.unconfirmed_connection_count += is_unconfirmed - std::exchange(is_unconfirmed_, is_unconfirmed);
}

void HttpConnection::on_connected(CURLcode code) {
  if (code == CURLE_SSL_CONNECT_ERROR && resumption_ == Resumption::offered) {
    // Some servers abort a handshake that offers a session. Nothing of the request has been sent yet.
    resumption_ = Resumption::disabled;
    try {
      multi_.remove(handle_.get());
      handle_.set(CURLOPT_SSL_SESSIONID_CACHE, 0L);
      return connect_transfer_.start(deadline_ - system_clock().steady());
    } catch (const std::exception& error) {
      return finish(error.what());
    }
  }
  if (code == CURLE_OK) curl_easy_getinfo(handle_.get(), CURLINFO_ACTIVESOCKET, &socket_);
  if (is_open() && resumption_ == Resumption::none) resumption_ = Resumption::offered;
  if (is_open()) return advance(/*may_have_input=*/false);
  finish(handle_.describe_error(code == CURLE_OK ? CURLE_COULDNT_CONNECT : code));
}

void HttpConnection::on_socket_ready() {
  if (on_reply_) return advance(/*may_have_input=*/true);
  close_unless_reusable();
  if (!is_open() || system_clock().steady() < deadline_) return;
  server_.unconfirmed_connection_count > 0 ? close() : watch_idle();
}

void HttpConnection::watch_idle() {
  deadline_ = std::min(system_clock().steady() + idle_check_interval_ms, reusable_until_);
  multi_.watch_connection(socket_, {.input = true, .deadline = deadline_}, ready_callback_);
}

void HttpConnection::advance(bool may_have_input) {
  std::optional<std::string> failure;
  try {
    failure = exchange_bytes(may_have_input);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  if (failure) finish(*failure);
}

/// Returns nullopt while the request is in progress, then its error message, which is empty on success.
std::optional<std::string> HttpConnection::exchange_bytes(bool may_have_input) {
  const CURLcode write_result = write();
  // A server that rejects a request may reply and close the connection before it has read the body.
  const bool has_read_all = (!may_have_input && write_result == CURLE_OK) || read();
  if (reader_->is_done() && (unsent_.empty() || reader_->reply().status >= 300)) return "";
  if (write_result != CURLE_OK) {
    record_disconnect();
    return handle_.describe_error(write_result);
  }
  if (const Millis now = system_clock().steady(); now >= deadline_)
    return fmt::format("timed out after {} ms", now - start_time_);
  // The TLS layer may have buffered input while the socket is not readable.
  const Millis deadline = has_read_all ? deadline_ : 0;
  multi_.watch_connection(socket_,
                          {.input = !reader_->is_done(), .output = !unsent_.empty(), .deadline = deadline},
                          ready_callback_);
  return std::nullopt;
}

/// Writes at most one chunk, so that a large document does not block other deliveries.
CURLcode HttpConnection::write() {
  if (unsent_.empty()) return CURLE_OK;
  std::size_t size = 0;
  const CURLcode code = curl_easy_send(handle_.get(), unsent_.data(), unsent_.size(), &size);
  if (code != CURLE_OK) return code == CURLE_AGAIN ? CURLE_OK : code;
  has_sent_request_ = true;
  unsent_.remove_prefix(size);
  try {
    if (unsent_.empty()) unsent_ = request_.remaining_body->read_body_chunk();
  } catch (const std::exception&) {
    error_ = ExchangeError::unreadable_document;
    throw;
  }
  return CURLE_OK;
}

/// Returns false if more input may be available.
bool HttpConnection::read() {
  std::array<char, 16 << 10> bytes;
  for (int remaining_read_count = reads_per_iteration_max; !reader_->is_done(); --remaining_read_count) {
    if (!remaining_read_count) return false;
    std::size_t size = 0;
    const CURLcode code = curl_easy_recv(handle_.get(), bytes.data(), bytes.size(), &size);
    if (code == CURLE_AGAIN) break;
    if (size) {
      may_be_stale_ = false;
    } else {
      record_disconnect();
    }
    if (code != CURLE_OK) throw std::runtime_error(handle_.describe_error(code));
    size ? reader_->read({bytes.data(), size}) : reader_->read_end();
  }
  return true;
}

void HttpConnection::record_disconnect() {
  if (may_be_stale_) error_ = ExchangeError::stale_connection;
}

void HttpConnection::finish(const std::string& failure) {
  const ReplyCallback& on_reply = *std::exchange(on_reply_, nullptr);
  // Some servers incorrectly send a body in reply to HEAD.
  if (failure.empty() && unsent_.empty() && reader_->is_connection_reusable() && !request_.is_head) {
    set_unconfirmed(false);
    reusable_until_ = expires_at_;
    if (const auto seconds = reader_->reply().idle_timeout_seconds) {
      const Millis server_close_time = system_clock().steady() + Millis{*seconds} * 1000;
      reusable_until_ = std::min(expires_at_, server_close_time - idle_timeout_margin_ms);
    }
    watch_idle();
    idle_connections_.list.push_back(*this);
    if (idle_connections_.list.size() > idle_connections_.count_max) idle_connections_.list.front().close();
  } else {
    close();
  }
  on_reply(reader_->reply(), failure);
  reader_.reset();
}

}  // namespace waybill::delivery
