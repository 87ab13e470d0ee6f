// Implements Exchange by forwarding calls from any thread to the connection, on the loop.
#pragma once

#include <atomic>

#include "tools/server/http/connection.hpp"

namespace waybill::http {

class ConnectionExchange final : public Exchange, public std::enable_shared_from_this<ConnectionExchange> {
 public:
  ConnectionExchange(std::shared_ptr<Connection> connection, std::uint64_t number, RequestHead head)
      : connection_(std::move(connection)), number_(number), head_(std::move(head)) {}
  ~ConnectionExchange() override {
    if (stage_ != Stage::ended) post([](Connection& connection) { connection.close_unless_answered(); });
  }

  void mark_disconnected() { is_connected_ = false; }

  std::string_view method() const override { return head_.method; }
  std::string_view target() const override { return head_.target; }
  std::string_view get_header(std::string_view name) const override { return head_.get_header(name); }
  std::optional<std::uint64_t> content_length() const override { return head_.content_length; }
  bool is_connected() const override { return is_connected_; }
  int status() const override { return status_; }

  void run_on_loop(std::function<void()> work) override {
    is_on_loop_thread() ? work() : connection_->pool().post(std::move(work));
  }

  void set_account(std::string account) override {
    dispatch([account = std::move(account)](Connection& connection) mutable {
      connection.set_account(std::move(account));
    });
  }

  void read_body(std::size_t bytes_max, std::function<void(std::string)> on_body) override {
    dispatch([bytes_max, on_body = std::move(on_body)](Connection& connection) mutable {
      connection.read_body(bytes_max, true, [on_body = std::move(on_body)](std::string body, bool) {
        on_body(std::move(body));
      });
    });
  }

  void read_chunk(std::size_t bytes, Connection::BodyHandler on_body) override {
    dispatch([bytes, on_body = std::move(on_body)](Connection& connection) mutable {
      connection.read_body(bytes, false, std::move(on_body));
    });
  }

  void respond(Response response) override {
    const Stage previous = stage_.exchange(Stage::ended);
    if (previous == Stage::streaming) abort();
    if (previous != Stage::pending) return;
    status_ = response.status;
    dispatch([response = std::move(response)](Connection& connection) mutable {
      connection.respond(std::move(response));
    });
  }

  // Stream operations are always posted, so that one called on the loop cannot overtake another thread's.
  void begin_stream(Response head, std::optional<std::uint64_t> size) override {
    if (!try_transition(Stage::pending, Stage::streaming)) return;
    status_ = head.status;
    post([head = std::move(head), size](Connection& connection) mutable {
      connection.begin_stream(std::move(head), size);
    });
  }

  void write_chunk(std::string chunk, std::function<void()> on_written) override {
    post([chunk = std::move(chunk), on_written = std::move(on_written)](Connection& connection) mutable {
      connection.write(std::move(chunk), std::move(on_written));
    });
  }

  void end_stream() override {
    if (try_transition(Stage::streaming, Stage::ended))
      post([](Connection& connection) { connection.end_stream(); });
  }

  void abort() override {
    stage_ = Stage::ended;
    post([](Connection& connection) { connection.close(); });
  }

  void set_disconnect_handler(std::function<void()> callback) override {
    if (is_connected_ && is_on_loop_thread() && connection_->is_current_request(number_))
      return connection_->set_disconnect_handler(std::move(callback));
    connection_->pool().post([self = shared_from_this(), callback = std::move(callback)]() mutable {
      if (!self->is_connected_ && callback) return callback();
      if (self->connection_->is_current_request(self->number_))
        self->connection_->set_disconnect_handler(std::move(callback));
    });
  }

 private:
  enum class Stage { pending, streaming, ended };

  bool is_on_loop_thread() const { return connection_->pool().is_on_loop_thread(); }
  bool try_transition(Stage from, Stage to) { return stage_.compare_exchange_strong(from, to); }

  template <class Work>
  void post(Work work) {
    connection_->pool().post([connection = connection_, number = number_, work = std::move(work)]() mutable {
      if (connection->is_current_request(number)) work(*connection);
    });
  }

  template <class Work>
  void dispatch(Work work) {
    if (!is_on_loop_thread()) return post(std::move(work));
    if (connection_->is_current_request(number_)) work(*connection_);
  }

  std::shared_ptr<Connection> connection_;
  std::uint64_t number_;
  RequestHead head_;
  std::atomic<Stage> stage_ = Stage::pending;
  std::atomic<bool> is_connected_ = true;
  std::atomic<int> status_ = 0;
};

}  // namespace waybill::http
