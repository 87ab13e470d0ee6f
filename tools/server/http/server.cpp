#include "tools/server/http/server.hpp"

#include <fcntl.h>

#include <charconv>
#include <thread>

#include <fmt/format.h>
#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>

#include "tools/server/http/acceptor.hpp"

namespace waybill::http {
namespace {

Tcp::acceptor listen_on(asio::io_context& io, const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const std::string_view digits =
      colon == std::string::npos ? "" : std::string_view{address}.substr(colon + 1);
  std::uint16_t port = 0;
  const auto [end, parse_error] = std::from_chars(digits.begin(), digits.end(), port);
  if (parse_error != std::errc{} || end != digits.end() || colon == 0) {
    throw std::runtime_error(
        fmt::format("cannot listen on \"{}\": expected HOST:PORT, such as 127.0.0.1:7420, or 0.0.0.0:7420 "
                    "for every address",
                    address));
  }
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  try {
    const auto found = Tcp::resolver(io).resolve(host, std::to_string(port), Tcp::resolver::numeric_service);
    const auto v4 = std::find_if(found.begin(), found.end(),
                                 [](const auto& entry) { return entry.endpoint().address().is_v4(); });
    Tcp::acceptor acceptor(io, (v4 == found.end() ? found.begin() : v4)->endpoint());
    fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
    return acceptor;
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(fmt::format(
        "cannot listen on {}: {}; {}choose another address with --listen", address, error.code().message(),
        error.code() == asio::error::address_in_use ? "stop the server that is running there, or " : ""));
  }
}

std::shared_ptr<asio::ssl::context> make_tls_context(const Settings& settings) {
  if (settings.certificate.empty()) return nullptr;
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  // Without this callback, OpenSSL would prompt on the terminal for an encrypted key's passphrase.
  context->set_password_callback([](std::size_t, auto) { return std::string{}; });
  ErrorCode error;
  if (context->use_certificate_chain_file(settings.certificate, error)) {
    throw std::runtime_error(fmt::format("tls.certificate {} is not a PEM certificate that can be read: {}",
                                         settings.certificate.string(), error.message()));
  }
  if (context->use_private_key_file(settings.key, asio::ssl::context::pem, error) ||
      !SSL_CTX_check_private_key(context->native_handle())) {
    throw std::runtime_error(fmt::format("tls.key {} is not the certificate's key, as unencrypted PEM{}",
                                         settings.key.string(), error ? ": " + error.message() : ""));
  }
  return context;
}

}  // namespace

struct Server::Impl {
  explicit Impl(Settings server_settings)
      : settings(std::move(server_settings)),
        tls(make_tls_context(settings)),
        listening(listen_on(startup_io, settings.listen)) {}

  void start(const std::vector<asio::io_context*>& loops, const Handler& handle) {
    acceptor = std::make_shared<Acceptor>(loops, listening, tls, settings, handle);
    acceptor->start(loops.front() != &startup_io);
  }

  void stop_accepting() {
    if (startup_thread.joinable()) {
      asio::post(startup_io, [this] { acceptor->drain(100); });
      startup_thread.join();
    } else if (acceptor) {
      acceptor->stop();
    }
    acceptor.reset();
  }

  Settings settings;
  SharedTlsContext tls;
  asio::io_context startup_io{1};
  /// Stays open while the server moves between the two loops, so that no connection is refused.
  Tcp::acceptor listening;
  std::string url;
  std::shared_ptr<Acceptor> acceptor;
  std::thread startup_thread;
};

Server::Server(Settings settings, const Handler& startup_handler)
    : impl_(std::make_unique<Impl>(std::move(settings))) {
  const std::string& listen = impl_->settings.listen;
  impl_->url = fmt::format("{}://{}:{}", impl_->tls.load() ? "https" : "http",
                           listen.substr(0, listen.rfind(':')), impl_->listening.local_endpoint().port());
  impl_->start({&impl_->startup_io}, startup_handler);
  impl_->startup_thread = std::thread([this] { impl_->startup_io.run(); });
}

Server::~Server() { stop(); }

const std::string& Server::url() const { return impl_->url; }

std::string Server::get_reachable_url() const {
  const Tcp::endpoint endpoint = impl_->listening.local_endpoint();
  if (!endpoint.address().is_unspecified()) return url();
  return fmt::format("{}://{}:{}", impl_->tls.load() ? "https" : "http", asio::ip::host_name(),
                     endpoint.port());
}

void Server::serve(const std::vector<asio::io_context*>& loops, const Handler& handle) {
  impl_->stop_accepting();
  impl_->start(loops, handle);
}

std::function<void()> Server::load_certificate(const Settings& settings) {
  if (settings.certificate.empty() != impl_->settings.certificate.empty())
    throw std::runtime_error("[tls] can be added or removed only by a restart");
  return [this, context = make_tls_context(settings)] { impl_->tls = context; };
}

Usage Server::get_usage() const { return impl_->acceptor ? impl_->acceptor->get_usage() : Usage{}; }

void Server::stop() {
  impl_->stop_accepting();
  impl_->listening.close();
}

}  // namespace waybill::http
