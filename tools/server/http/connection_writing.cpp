#include <utility>

#include "tools/server/http/connection.hpp"

namespace waybill::http {
namespace {

/// A body up to this size is appended to its head, so that both are sent in one write.
constexpr std::size_t coalesced_bytes_max = 256 * limits::kib;
/// An unread request body up to this size is skipped, which keeps the connection reusable.
constexpr std::size_t skipped_bytes_max = limits::mib;

}  // namespace

void Connection::respond(Response response) {
  if (request_.response_state != ResponseState::not_started) return;
  // Only a GET can be rejected this late, since it has changed nothing.
  if (request_.is_get && response.body.size() > small_body_bytes &&
      pool_->usage->reply_bytes > pool_->settings.buffer_bytes_max) {
    response = make_problem_response(
        {ErrorKind::overloaded, "overloaded",
         "server overloaded: unsent responses have reached limits.buffer_mib; retry the request"});
  }
  request_.response_state = ResponseState::ended;
  request_.framing.size = response.body.size();
  if (request_.is_head) response.body.clear();

  const bool is_coalesced = response.body.size() <= coalesced_bytes_max;
  std::string bytes;
  bytes.reserve(256 + (is_coalesced ? response.body.size() : 0));
  append_response_head(bytes, response);
  if (is_coalesced) bytes.append(response.body);
  send({std::move(bytes)});
  if (!is_coalesced) send({std::move(response.body)});
  request_.on_body = nullptr;
}

void Connection::begin_stream(Response head, std::optional<std::uint64_t> size) {
  if (request_.response_state != ResponseState::not_started) return;
  request_.response_state = ResponseState::streaming;
  request_.framing.size = size;
  request_.framing.chunked = !size && !request_.framing.http_1_0;
  if (!size && !request_.framing.chunked) request_.framing.keep_alive = false;
  std::string bytes;
  append_response_head(bytes, head);
  // A response to HEAD has no body, so the stream's writer is notified as for a disconnect.
  if (request_.is_head) {
    notify_disconnect();
    request_.response_state = ResponseState::ended;
  }
  send({std::move(bytes)});
  write(std::move(head.body), {});
}

void Connection::write(std::string chunk, std::function<void()> on_chunk_written) {
  if (request_.response_state != ResponseState::streaming) return;
  request_.streamed_bytes += chunk.size();
  if (request_.framing.size && request_.streamed_bytes > *request_.framing.size) return close();
  if (request_.framing.chunked && !chunk.empty()) chunk = encode_chunk(chunk);
  send({std::move(chunk), std::move(on_chunk_written)});
}

void Connection::end_stream() {
  if (request_.response_state != ResponseState::streaming) return;
  if (request_.framing.size && request_.streamed_bytes != *request_.framing.size) return close();
  request_.response_state = ResponseState::ended;
  send({request_.framing.chunked ? encode_last_chunk() : ""});
}

void Connection::append_response_head(std::string& bytes, const Response& response) {
  const bool is_skippable = request_.content_length && *request_.content_length <= skipped_bytes_max;
  if (!parser_.is_done() && (!is_skippable || request_.expects_continue)) request_.framing.keep_alive = false;
  append_head(bytes, response, request_.framing);
  ++pool_->usage->reply_counts.at(response.status);
}

void Connection::send(OutputChunk chunk) {
  pool_->usage->reply_bytes += chunk.bytes.size();
  output_.push_back(std::move(chunk));
  if (output_.size() == 1) write_next();
}

void Connection::write_next() {
  const std::string_view remaining = std::string_view{output_.front().bytes}.substr(output_sent_bytes_);
  if (remaining.empty()) return pool_->post([self = shared_from_this()] { self->on_written(0); });
  write_deadline_ = system_clock().steady() + pool_->settings.stall_ms;
  socket_->write_some(remaining, shared_from_this());
}

void Connection::on_written(std::size_t bytes) {
  if (is_closed_) return;
  write_deadline_ = 0;
  output_sent_bytes_ += bytes;
  if (output_sent_bytes_ < output_.front().bytes.size()) return bytes == 0 ? close() : write_next();

  const auto on_chunk_written = std::move(output_.front().on_chunk_written);
  pool_->usage->reply_bytes -= std::exchange(output_sent_bytes_, 0);
  output_.pop_front();
  if (!output_.empty()) write_next();
  if (on_chunk_written) on_chunk_written();
  advance();
}

}  // namespace waybill::http
