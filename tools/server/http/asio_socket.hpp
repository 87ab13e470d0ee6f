// Implements Socket with Asio and OpenSSL. Private to this directory.
#pragma once

#include <fcntl.h>

#include <memory>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>

#include "tools/server/http/socket.hpp"

namespace waybill::http {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;
/// Avoids the type-erased executor, which adds overhead to every operation.
using TcpSocket = asio::basic_stream_socket<Tcp, asio::io_context::executor_type>;

class AsioSocket final : public Socket {
 public:
  AsioSocket(TcpSocket socket, asio::ssl::context* tls) : socket_(std::move(socket)) {
    fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
    ErrorCode ignored;
    socket_.set_option(Tcp::no_delay(true), ignored);
    socket_.set_option(asio::socket_base::keep_alive(true), ignored);
    if (tls) tls_ = std::make_unique<asio::ssl::stream<TcpSocket&>>(socket_, *tls);
  }

  void read_some(std::span<char> destination, std::shared_ptr<Listener> listener) override {
    if (tls_ && !std::exchange(has_started_handshake_, true)) {
      return tls_->async_handshake(asio::ssl::stream_base::server, [=, this](ErrorCode error) {
        error ? listener->on_read(0) : read_some(destination, listener);
      });
    }
    auto done = [listener = std::move(listener)](ErrorCode, std::size_t bytes) { listener->on_read(bytes); };
    const asio::mutable_buffer buffer(destination.data(), destination.size());
    tls_ ? tls_->async_read_some(buffer, std::move(done)) : socket_.async_read_some(buffer, std::move(done));
  }

  void write_some(std::string_view bytes, std::shared_ptr<Listener> listener) override {
    auto done = [listener = std::move(listener)](ErrorCode, std::size_t sent) { listener->on_written(sent); };
    const asio::const_buffer buffer(bytes.data(), bytes.size());
    tls_ ? tls_->async_write_some(buffer, std::move(done))
         : socket_.async_write_some(buffer, std::move(done));
  }

  void shutdown_send() override {
    ErrorCode ignored;
    socket_.shutdown(TcpSocket::shutdown_send, ignored);
  }

  void close() override {
    ErrorCode ignored;
    socket_.close(ignored);
  }

 private:
  TcpSocket socket_;
  std::unique_ptr<asio::ssl::stream<TcpSocket&>> tls_;
  bool has_started_handshake_ = false;
};

}  // namespace waybill::http
