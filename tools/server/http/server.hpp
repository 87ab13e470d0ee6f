// An HTTP/1.1 server on one or more event loops.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tools/server/http/exchange.hpp"
#include "tools/server/http/settings.hpp"

namespace boost::asio {
class io_context;
}

namespace waybill::http {

/// Called on the connection's loop once a request's head has arrived. It must not throw.
using Handler = std::function<void(ExchangePtr)>;

struct Usage {
  std::size_t connections = 0;
  /// The total of request bodies and unsent responses.
  std::size_t buffered_bytes = 0;
  /// The number of responses since `serve`, by status.
  std::map<int, std::uint64_t> replies;
};

class Server {
 public:
  /// Listens immediately, and runs `startup_handler` on its own thread until `serve` is called. Throws,
  /// naming the cause, if the address or the certificate is invalid.
  Server(Settings settings, const Handler& startup_handler);
  ~Server();

  /// Includes the port that was bound.
  const std::string& url() const;
  /// Like `url`, with the host name in place of a wildcard address.
  std::string get_reachable_url() const;

  /// Serves further requests on `loops`, which must not be running yet.
  void serve(const std::vector<boost::asio::io_context*>& loops, const Handler& handle);
  /// Thread-safe. Reads the certificate and the key of `settings`, and returns a function that makes new
  /// connections use them. Throws, naming the cause, if they are invalid.
  [[nodiscard]] std::function<void()> load_certificate(const Settings& settings);
  /// Closes every connection and releases the loops. Call it after they have stopped.
  void stop();
  /// Thread-safe while it serves.
  Usage get_usage() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill::http
