// One HTTP request and its response, independent of the socket library.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "events/support/request_error.hpp"

namespace waybill::http {

struct Response {
  int status = 200;
  std::string body;
  /// Empty means application/json.
  std::string content_type;
  /// A control character in a value is sent as a space.
  std::vector<std::pair<std::string, std::string>> headers;
};

/// Creates an RFC 9457 problem response, with the headers that its status requires.
Response make_problem_response(const RequestError& error);

/// Thread-safe. Callbacks run on the connection's loop, never from within the call that registered them, and
/// are destroyed uncalled after a disconnect. Only the first response is sent.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual std::string_view method() const = 0;
  /// The path and the query, still encoded.
  virtual std::string_view target() const = 0;
  /// Empty if it is missing.
  virtual std::string_view get_header(std::string_view name) const = 0;
  /// Unset for a chunked body.
  virtual std::optional<std::uint64_t> content_length() const = 0;

  /// Call it before reading the body. One account's bodies cannot use up the server's buffer.
  virtual void set_account(std::string account) = 0;
  /// Reads the entire body. Rejects the request if the body exceeds `bytes_max` or the server's buffer limit.
  virtual void read_body(std::size_t bytes_max, std::function<void(std::string body)> on_body) = 0;
  /// Reads the next `bytes` of the body; only the last chunk can be shorter, or empty. Nothing more is read
  /// from the socket until the next call.
  virtual void read_chunk(std::size_t bytes,
                          std::function<void(std::string chunk, bool is_last)> on_body) = 0;

  /// After `begin_stream`, this is equivalent to `abort`.
  virtual void respond(Response response) = 0;

  /// Sends the head of a response whose body follows through `write_chunk`. `head.body` is the first chunk.
  virtual void begin_stream(Response head, std::optional<std::uint64_t> size = std::nullopt) = 0;
  /// Calls `on_written` after `chunk` has been written to the socket. Use it for back-pressure.
  virtual void write_chunk(std::string chunk, std::function<void()> on_written = {}) = 0;
  virtual void end_stream() = 0;
  /// Closes the connection, so that the client can detect an incomplete response.
  virtual void abort() = 0;

  /// Calls `callback` if the connection closes before the response has been sent, or has closed already.
  /// Replaces any earlier callback.
  virtual void set_disconnect_handler(std::function<void()> callback) = 0;
  virtual bool is_connected() const = 0;
  /// The status of the response given to this exchange. 0 if there was none.
  virtual int status() const = 0;
  /// Runs `work` on the connection's loop: at once, if that is the calling thread.
  virtual void run_on_loop(std::function<void()> work) = 0;
};

using ExchangePtr = std::shared_ptr<Exchange>;

}  // namespace waybill::http
