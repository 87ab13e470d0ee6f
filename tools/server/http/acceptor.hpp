// Accepts connections and enforces their limits and timeouts. Private to this directory.
#pragma once

#include <atomic>
#include <ranges>
#include <thread>

#include <spdlog/spdlog.h>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "tools/server/http/asio_socket.hpp"
#include "tools/server/http/connection.hpp"
#include "tools/server/http/server.hpp"

namespace waybill::http {

/// Null for plain HTTP. OpenSSL keeps a replaced context for the connections that use it.
using SharedTlsContext = std::atomic<std::shared_ptr<asio::ssl::context>>;

/// Accepts the connections of a listening socket on the first of some loops, and gives each to the loop that
/// has the fewest.
class Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(const std::vector<asio::io_context*>& loops, Tcp::acceptor& listening, const SharedTlsContext& tls,
           const Settings& settings, const Handler& handle)
      : settings_(settings),
        acceptor_(*loops.front(), listening.local_endpoint().protocol(),
                  fcntl(listening.native_handle(), F_DUPFD_CLOEXEC, 0)),
        tls_(tls),
        retry_timer_(*loops.front()),
        idle_timer_(*loops.front()) {
    for (asio::io_context* io : loops) {
      const auto pool = std::make_shared<ConnectionPool>();
      pool->settings = settings;
      pool->handle = handle;
      pool->post = [io](std::function<void()> work) { asio::post(*io, std::move(work)); };
      pool->usage = usage_;
      loops_.push_back({io, pool});
    }
  }

  void start(bool allows_keep_alive) {
    for (const auto& [io, pool] : loops_) {
      pool->allows_keep_alive = allows_keep_alive;
      pool->post([pool] { pool->loop_thread_id = std::this_thread::get_id(); });
    }
    loops_.front().pool->post([self = shared_from_this()] {
      self->accept();
      self->close_stalled_connections();
    });
  }

  /// For a single loop. Stops accepting, and waits up to `timeout_ms` for the open connections to finish.
  void drain(Millis timeout_ms) {
    acceptor_.close();
    idle_timer_.expires_after(std::chrono::milliseconds(1));
    idle_timer_.async_wait([this, self = shared_from_this(), timeout_ms](ErrorCode) {
      timeout_ms == 0 || count_connections() == 0 ? stop() : drain(timeout_ms - 1);
    });
  }

  /// Thread-safe.
  Usage get_usage() const {
    Usage usage{count_connections(), usage_->bodies.total_bytes() + usage_->reply_bytes};
    for (const auto& [status, count] : std::views::enumerate(usage_->reply_counts)) {
      if (count) usage.replies[static_cast<int>(status)] = count;
    }
    return usage;
  }

  /// No loop may be running on another thread.
  void stop() {
    acceptor_.close();
    retry_timer_.cancel();
    idle_timer_.cancel();
    for (const auto& [io, pool] : loops_) {
      for (auto* list : {&pool->busy, &pool->idle}) {
        while (!list->empty()) list->front()->close();
      }
      pool->handle = nullptr;
    }
  }

 private:
  /// Connections accepted beyond `connections_max`, so that their clients get an error response.
  static constexpr std::size_t overflow_connections_max = 64;

  struct ServingLoop {
    std::size_t get_connection_count() const { return pool->connection_count; }

    asio::io_context* io;
    std::shared_ptr<ConnectionPool> pool;
  };

  std::size_t count_connections() const {
    return std::ranges::fold_left(loops_ | std::views::transform(&ServingLoop::get_connection_count), 0UZ,
                                  std::plus{});
  }

  void accept() {
    // Among equals the loops take turns, so that short connections are spread too.
    const ServingLoop* next = &loops_[++turn_ % loops_.size()];
    for (const ServingLoop& loop : loops_) {
      if (loop.get_connection_count() < next->get_connection_count()) next = &loop;
    }
    acceptor_.async_accept(next->io->get_executor(),
                           [self = shared_from_this(), next](ErrorCode error, TcpSocket socket) {
                             self->handle_accept(*next, error, std::move(socket));
                           });
  }

  void handle_accept(const ServingLoop& loop, ErrorCode error, TcpSocket socket) {
    if (!loop.pool->handle || (error && !acceptor_.is_open())) return;
    if (error || count_connections() >= settings_.connections_max + overflow_connections_max) {
      const ServingLoop fullest = std::ranges::max(loops_, {}, &ServingLoop::get_connection_count);
      asio::dispatch(*fullest.io, [pool = fullest.pool] {
        if (!pool->idle.empty()) pool->idle.front()->close();
      });
    }
    if (error) {
      spdlog::warn("cannot accept a connection: {}", error.message());
      retry_timer_.expires_after(std::chrono::milliseconds(100));
      return retry_timer_.async_wait([self = shared_from_this()](ErrorCode) { self->accept(); });
    }
    ++loop.pool->connection_count;
    asio::dispatch(*loop.io, [pool = loop.pool, accepted = std::make_unique<AsioSocket>(
                                                    std::move(socket), tls_.load().get())] mutable {
      Connection::open(pool, std::move(accepted));
    });
    accept();
  }

  // One timer serves all connections, so that a request needs no timer operation.
  void close_stalled_connections() {
    if (!acceptor_.is_open()) return;
    for (const auto& [io, pool] : loops_) {
      asio::dispatch(*io, [pool] {
        const Millis now = system_clock().steady();
        for (auto* list : {&pool->busy, &pool->idle}) {
          for (auto next = list->begin(); next != list->end();) (*next++)->close_if_stalled(now);
        }
      });
    }
    idle_timer_.expires_after(std::chrono::milliseconds(std::min<Millis>(settings_.stall_ms / 4, 2000)));
    idle_timer_.async_wait([self = shared_from_this()](ErrorCode) { self->close_stalled_connections(); });
  }

  const Settings settings_;
  Tcp::acceptor acceptor_;
  const SharedTlsContext& tls_;
  asio::steady_timer retry_timer_, idle_timer_;
  const std::shared_ptr<SharedUsage> usage_ = std::make_shared<SharedUsage>();
  std::vector<ServingLoop> loops_;
  std::size_t turn_ = 0;
};

}  // namespace waybill::http
