#include <cstring>
#include <utility>

#include <fmt/format.h>

#include "tools/server/http/connection.hpp"
#include "tools/server/http/connection_exchange.hpp"

namespace waybill::http {

void Connection::open(std::shared_ptr<ConnectionPool> pool, std::unique_ptr<Socket> socket) {
  const auto connection = std::make_shared<Connection>(std::move(pool), std::move(socket));
  connection->list_ = &connection->pool_->idle;
  connection->list_position_ = connection->list_->insert(connection->list_->end(), connection);
  connection->advance();
}

Connection::Connection(std::shared_ptr<ConnectionPool> pool, std::unique_ptr<Socket> socket)
    : pool_(std::move(pool)),
      socket_(std::move(socket)),
      input_(std::make_unique_for_overwrite<char[]>(head_bytes_max)) {}

void Connection::close() {
  if (std::exchange(is_closed_, true)) return;
  const auto self = shared_from_this();
  socket_->close();
  if (list_ == &pool_->busy) --pool_->usage->busy_count;
  --pool_->connection_count;
  list_->erase(list_position_);
  for (OutputChunk& chunk : output_) {
    pool_->usage->reply_bytes -= chunk.bytes.size();
    chunk.on_chunk_written = nullptr;
  }
  notify_disconnect();
  end_request();
}

void Connection::close_unless_answered() {
  if (request_.response_state != ResponseState::ended) close();
}

void Connection::close_if_stalled(Millis now) {
  if ((read_deadline_ && now >= read_deadline_) || (write_deadline_ && now >= write_deadline_)) close();
}

void Connection::read_body(std::size_t bytes, bool is_entire_body, BodyHandler on_body) {
  if (request_.response_state == ResponseState::ended) return;
  request_.on_body = std::move(on_body);
  request_.reads_entire_body = is_entire_body;
  request_.requested_bytes = bytes;
  if (!is_advancing_) pool_->post([self = shared_from_this()] { self->advance(); });
}

void Connection::set_account(std::string account) {
  if (!request_.accounted_bytes) request_.account = std::move(account);
}

void Connection::set_disconnect_handler(std::function<void()> on_disconnect_callback) {
  request_.on_disconnect_callback = std::move(on_disconnect_callback);
}

void Connection::on_read(std::size_t bytes) {
  is_reading_ = false;
  if (is_closed_) return;
  input_end_ += bytes;
  if (bytes == 0) has_input_ended_ = true;
  // Only a body that a route is reading extends the deadline. Any other input can be trickled without a
  // token.
  if (request_.on_body) read_deadline_ = 0;
  advance();
}

void Connection::advance() {
  if (std::exchange(is_advancing_, true)) return;
  try {
    while (!is_closed_ && process_input()) {
    }
  } catch (const RequestError& error) {
    // The remaining input cannot be parsed as a request.
    notify_disconnect();
    request_.has_begun = true;
    request_.on_body = nullptr;
    request_.framing.keep_alive = false;
    request_.response_state == ResponseState::not_started ? respond(make_problem_response(error)) : close();
  }
  is_advancing_ = false;
}

bool Connection::process_input() {
  if (is_lingering_) {
    input_begin_ = input_end_;
    await_bytes(true);
    return false;
  }
  if (!request_.has_begun) return process_head();
  if (request_.on_body) return process_body();
  if (request_.response_state == ResponseState::ended && output_.empty()) return skip_unread_body();
  if (has_input_ended_ && request_.response_state == ResponseState::streaming) close();
  if (has_input_ended_ && request_.response_state == ResponseState::not_started) notify_disconnect();
  // A pending read detects a disconnect.
  await_bytes(false);
  return false;
}

bool Connection::process_head() {
  if (!get_unread_input().empty() && !std::exchange(has_head_begun_, true)) read_deadline_ = 0;
  input_begin_ += parser_.read_head(get_unread_input());
  if (!parser_.has_head()) {
    await_bytes(true);
    return false;
  }
  RequestHead head = parser_.release_head();
  read_deadline_ = 0;
  request_.has_begun = true;
  request_.is_get = head.method == "GET";
  request_.is_head = head.method == "HEAD";
  request_.expects_continue = head.expects_continue && !head.http_1_0;
  request_.content_length = head.content_length;
  request_.framing = {.keep_alive = head.keep_alive && pool_->allows_keep_alive, .http_1_0 = head.http_1_0};
  if (const std::size_t busy_count = pool_->usage->busy_count;
      busy_count >= pool_->settings.connections_max) {
    throw RequestError(
        ErrorKind::unavailable, "too_many_connections",
        fmt::format("{} connections have a request in progress, which is the limit; try again shortly",
                    busy_count));
  }
  move_to_list(pool_->busy);
  auto exchange = std::make_shared<ConnectionExchange>(shared_from_this(), request_number_, std::move(head));
  request_.exchange = exchange;
  pool_->handle(std::move(exchange));
  return true;
}

bool Connection::process_body() {
  const std::size_t expected =
      request_.reads_entire_body ? request_.content_length.value_or(0) : request_.requested_bytes;
  check_body_size(expected);
  if (request_.body.empty()) request_.body.reserve(std::min(expected, limits::mib));
  input_begin_ += parser_.read_body(get_unread_input(), request_.body,
                                    request_.requested_bytes + request_.reads_entire_body);
  // Only received bytes count, so a client that declares a large body and stalls uses none of the budget.
  if (request_.body.size() > request_.accounted_bytes) {
    check_body_size(request_.body.size());
    pool_->usage->bodies.resize_body(request_.account,
                                     std::exchange(request_.accounted_bytes, request_.body.size()),
                                     request_.body.size());
  }
  if (parser_.is_done() ||
      (!request_.reads_entire_body && request_.body.size() == request_.requested_bytes)) {
    read_deadline_ = 0;
    std::exchange(request_.on_body, nullptr)(std::exchange(request_.body, {}), parser_.is_done());
    return true;
  }
  if (std::exchange(request_.expects_continue, false)) send({"HTTP/1.1 100 Continue\r\n\r\n"});
  await_bytes(true);
  return false;
}

void Connection::check_body_size(std::size_t bytes) const {
  if (bytes > request_.requested_bytes) {
    throw make_too_large(
        fmt::format("the body is over {} bytes long; split a batch, or send a large document to "
                    "POST /v1/partners/NAME/documents",
                    request_.requested_bytes));
  }
  if (bytes > small_body_bytes && bytes > request_.accounted_bytes &&
      pool_->usage->bodies.get_competing_bytes(request_.account, request_.accounted_bytes) + bytes >
          pool_->settings.buffer_bytes_max) {
    throw RequestError(
        ErrorKind::overloaded, "overloaded",
        "server overloaded: buffered request bodies have reached limits.buffer_mib; retry the request");
  }
}

bool Connection::skip_unread_body() {
  if (!request_.framing.keep_alive) {
    // Closing with unread input would reset the connection, and the client might lose the response.
    end_request();
    is_lingering_ = true;
    socket_->shutdown_send();
  } else if (parser_.is_done()) {
    end_request();
    parser_.reset();
    has_head_begun_ = false;
  } else {
    if (list_ != &pool_->idle) move_to_list(pool_->idle);
    std::string discarded;
    input_begin_ += parser_.read_body(get_unread_input(), discarded, head_bytes_max);
    if (!parser_.is_done()) await_bytes(true);
    return parser_.is_done();
  }
  read_deadline_ = 0;
  move_to_list(pool_->idle);
  return true;
}

void Connection::await_bytes(bool is_required) {
  if (is_required && has_input_ended_) close();
  if (is_closed_ || has_input_ended_) return;
  if (!is_required) {
    read_deadline_ = 0;
  } else if (read_deadline_ == 0) {
    const bool between_requests = request_number_ > 0 && !has_head_begun_ && !is_lingering_;
    read_deadline_ = system_clock().steady() + (between_requests ? idle_ms : pool_->settings.stall_ms);
  }
  if (is_reading_ || get_unread_input().size() == head_bytes_max) return;
  std::memmove(input_.get(), get_unread_input().data(), get_unread_input().size());
  input_end_ -= std::exchange(input_begin_, 0);
  is_reading_ = true;
  socket_->read_some({input_.get() + input_end_, head_bytes_max - input_end_}, shared_from_this());
}

void Connection::end_request() {
  ++request_number_;
  pool_->usage->bodies.resize_body(request_.account, request_.accounted_bytes, 0);
  // The callbacks may hold the last reference to the exchange, so they are destroyed after the reset.
  std::exchange(request_, {});
}

void Connection::notify_disconnect() {
  if (request_.response_state == ResponseState::ended && output_.empty()) return;
  if (const auto exchange = request_.exchange.lock()) exchange->mark_disconnected();
  if (request_.on_disconnect_callback) pool_->post(std::exchange(request_.on_disconnect_callback, nullptr));
}

void Connection::move_to_list(ConnectionPool::Connections& list) {
  pool_->usage->busy_count += (&list == &pool_->busy) - (list_ == &pool_->busy);
  list.splice(list.end(), *list_, list_position_);
  list_ = &list;
}

}  // namespace waybill::http
