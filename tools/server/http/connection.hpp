// One client connection, which serves requests sequentially.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tools/server/http/connection_pool.hpp"
#include "tools/server/http/request_parser.hpp"
#include "tools/server/http/response_head.hpp"
#include "tools/server/http/socket.hpp"

namespace waybill::http {

class ConnectionExchange;

/// Loop thread only. connection_reading.cpp handles input, and connection_writing.cpp output.
class Connection final : public Socket::Listener, public std::enable_shared_from_this<Connection> {
 public:
  using BodyHandler = std::function<void(std::string chunk, bool last)>;

  static void open(std::shared_ptr<ConnectionPool> pool, std::unique_ptr<Socket> socket);
  Connection(std::shared_ptr<ConnectionPool> pool, std::unique_ptr<Socket> socket);

  ConnectionPool& pool() const { return *pool_; }
  /// Whether `request` is the number of the request in progress.
  bool is_current_request(std::uint64_t request) const { return !is_closed_ && request == request_number_; }
  void close();
  void close_unless_answered();
  void close_if_stalled(Millis now);

  // These implement the Exchange functions for the current request.
  void read_body(std::size_t bytes, bool is_entire_body, BodyHandler on_body);
  void set_account(std::string account);
  void respond(Response response);
  void begin_stream(Response head, std::optional<std::uint64_t> size);
  void write(std::string chunk, std::function<void()> on_chunk_written);
  void end_stream();
  void set_disconnect_handler(std::function<void()> on_disconnect_callback);

 private:
  enum class ResponseState { not_started, streaming, ended };
  /// The state that is reset after each request.
  struct RequestState {
    bool has_begun = false;
    bool is_get = false;
    bool is_head = false;
    bool expects_continue = false;
    std::optional<std::uint64_t> content_length;
    Framing framing;
    ResponseState response_state = ResponseState::not_started;
    std::uint64_t streamed_bytes = 0;

    BodyHandler on_body;
    bool reads_entire_body = false;
    std::size_t requested_bytes = 0;
    std::string body;
    /// Its share of the BodyBudget.
    std::string account;
    std::size_t accounted_bytes = 0;

    std::weak_ptr<ConnectionExchange> exchange;
    std::function<void()> on_disconnect_callback;
  };
  struct OutputChunk {
    std::string bytes;
    std::function<void()> on_chunk_written;
  };

  void on_read(std::size_t bytes) override;
  void advance();
  bool process_input();
  bool process_head();
  bool process_body();
  bool skip_unread_body();
  void check_body_size(std::size_t bytes) const;
  void await_bytes(bool is_required);
  std::string_view get_unread_input() const {
    return {input_.get() + input_begin_, input_end_ - input_begin_};
  }
  void end_request();
  void notify_disconnect();
  void move_to_list(ConnectionPool::Connections& list);

  void on_written(std::size_t bytes) override;
  void append_response_head(std::string& bytes, const Response& response);
  void send(OutputChunk chunk);
  void write_next();

  std::shared_ptr<ConnectionPool> pool_;
  std::unique_ptr<Socket> socket_;
  ConnectionPool::Connections* list_ = nullptr;
  ConnectionPool::Connections::iterator list_position_;
  std::uint64_t request_number_ = 0;
  RequestState request_;

  RequestParser parser_;
  std::unique_ptr<char[]> input_;
  std::size_t input_begin_ = 0, input_end_ = 0;
  std::deque<OutputChunk> output_;
  /// The bytes of `output_.front()` that have been sent.
  std::size_t output_sent_bytes_ = 0;

  /// When the connection times out. 0 while the server is not waiting for the client.
  Millis read_deadline_ = 0, write_deadline_ = 0;
  bool is_reading_ = false, is_advancing_ = false;
  /// The first bytes of the next request have arrived.
  bool has_head_begun_ = false;
  /// The client has closed its sending side. It may still be waiting for the response.
  bool has_input_ended_ = false;
  /// The last response has been sent, and further input is discarded.
  bool is_lingering_ = false;
  bool is_closed_ = false;
};

}  // namespace waybill::http
