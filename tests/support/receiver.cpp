#include "tests/support/receiver.hpp"

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include <absl/strings/ascii.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "tests/support/wait.hpp"

namespace waybill::test {

struct Receiver::Impl {
  using Tcp = boost::asio::ip::tcp;
  using Parser = boost::beast::http::request_parser<boost::beast::http::string_body>;

  boost::asio::io_context io;
  Tcp::acceptor acceptor{io, {boost::asio::ip::address_v4::loopback(), 0}, false};
  std::thread listener;
  std::vector<std::thread> threads;

  std::mutex mutex;
  std::condition_variable closed;
  bool is_closing = false;
  std::atomic<bool> responds_early = false;
  std::list<Tcp::socket> sockets;
  Handler handler;
  std::vector<ReceivedRequest> requests;
  std::size_t in_flight_count = 0;
  std::size_t max_concurrency = 0;

  void listen() {
    for (boost::system::error_code error;;) {
      Tcp::socket socket = acceptor.accept(error);
      const std::lock_guard lock(mutex);
      if (is_closing) return;
      if (error) continue;
      threads.emplace_back(
          [this, position = sockets.insert(sockets.end(), std::move(socket)), number = threads.size()] {
            serve(*position, number);
            const std::lock_guard lock(mutex);
            sockets.erase(position);
          });
    }
  }

  void serve(Tcp::socket& socket, std::size_t connection) try {
    for (boost::beast::flat_buffer buffer;;) {
      Parser parser;
      read_head(socket, buffer, parser);
      if (!responds_early) boost::beast::http::read(socket, buffer, parser);
      const MockResponse response = call_handler(to_request(parser, connection));
      if (response.fault == MockResponse::Fault::reset) {
        // Asio would reset its own linger option when it destroys the socket.
        const linger abortive_close{1, 0};
        setsockopt(socket.native_handle(), SOL_SOCKET, SO_LINGER, &abortive_close, sizeof abortive_close);
        return;
      }
      for (const std::string& chunk : response.raw_chunks) {
        if (chunk.empty()) return;
        send(socket, chunk);
        sleep_ms(2);
      }
      if (response.raw_chunks.empty() && response.fault != MockResponse::Fault::no_response)
        write(socket, response);
      if (!parser.is_done()) boost::beast::http::read(socket, buffer, parser);
    }
  } catch (const boost::system::system_error&) {
    // The client disconnected, or the receiver is closing.
  }

  static void read_head(Tcp::socket& socket, boost::beast::flat_buffer& buffer, Parser& parser) {
    parser.header_limit(1 << 20);
    parser.body_limit(UINT64_MAX);
    buffer.reserve(1 << 16);
    boost::beast::http::read_header(socket, buffer, parser);
    if (parser.get()["Expect"] == "100-continue") send(socket, "HTTP/1.1 100 Continue\r\n\r\n");
  }

  static ReceivedRequest to_request(Parser& parser, std::size_t connection) {
    auto& message = parser.get();
    ReceivedRequest request{
        message.method_string(), message.target(), {}, std::move(message.body()), system_clock().now()};
    request.connection = connection;
    for (const auto& field : message) {
      std::string& value = request.headers[absl::AsciiStrToLower(std::string(field.name_string()))];
      value.append(value.empty() ? "" : ", ").append(field.value());
    }
    return request;
  }

  MockResponse call_handler(ReceivedRequest request) {
    std::unique_lock lock(mutex);
    request.index = requests.size();
    requests.push_back(request);
    max_concurrency = std::max(max_concurrency, ++in_flight_count);
    const Handler current_handler = handler;
    lock.unlock();
    const MockResponse response = current_handler ? current_handler(request) : MockResponse{};
    lock.lock();
    closed.wait_for(lock, std::chrono::milliseconds(response.delay_ms), [&] { return is_closing; });
    --in_flight_count;
    return response;
  }

  static void send(Tcp::socket& socket, std::string_view bytes) {
    boost::asio::write(socket, boost::asio::buffer(bytes));
  }

  static void write(Tcp::socket& socket, const MockResponse& response) {
    std::string head = "HTTP/1.1 " + std::to_string(response.status) + " Scripted\r\n";
    for (const auto& [name, value] : response.headers) head += name + ": " + value + "\r\n";
    if (response.fault != MockResponse::Fault::endless_body) {
      return send(socket, head + "Content-Length: " + std::to_string(response.body.size()) + "\r\n\r\n" +
                              response.body);
    }
    send(socket, head + "Connection: close\r\n\r\n");
    for (const std::string chunk(1 << 14, 'x');; sleep_ms(1)) send(socket, chunk);
  }
};

Receiver::Receiver(Handler handler) : impl_(std::make_unique<Impl>()) {
  impl_->handler = std::move(handler);
  impl_->listener = std::thread([this] { impl_->listen(); });
}

Receiver::~Receiver() {
  {
    const std::lock_guard lock(impl_->mutex);
    impl_->is_closing = true;
    // Wakes the threads that are blocked on these sockets.
    ::shutdown(impl_->acceptor.native_handle(), SHUT_RDWR);
    for (auto& socket : impl_->sockets) ::shutdown(socket.native_handle(), SHUT_RDWR);
  }
  impl_->closed.notify_all();
  impl_->listener.join();
  for (std::thread& thread : impl_->threads) thread.join();
}

void Receiver::set_handler(Handler handler) {
  const std::lock_guard lock(impl_->mutex);
  impl_->handler = std::move(handler);
}

void Receiver::enable_early_response() { impl_->responds_early = true; }

int Receiver::port() const { return impl_->acceptor.local_endpoint().port(); }

std::string Receiver::url(const std::string& path) const {
  return "http://127.0.0.1:" + std::to_string(port()) + path;
}

std::vector<ReceivedRequest> Receiver::requests() const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->requests;
}

std::size_t Receiver::request_count() const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->requests.size();
}

std::size_t Receiver::open_connection_count() const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->sockets.size();
}

std::vector<ReceivedRequest> Receiver::wait_for_requests(std::size_t min_count) const {
  if (wait_until([&] { return request_count() >= min_count; })) return requests();
  throw std::runtime_error("timed out: received " + std::to_string(request_count()) + " requests, expected " +
                           std::to_string(min_count));
}

std::size_t Receiver::max_concurrency() const {
  const std::lock_guard lock(impl_->mutex);
  return impl_->max_concurrency;
}

}  // namespace waybill::test
