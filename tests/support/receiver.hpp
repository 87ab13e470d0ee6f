// A loopback HTTP server that acts as a partner. It records each request and calls a handler for the
// response.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "events/support/time.hpp"

namespace waybill::test {

struct ReceivedRequest {
  std::string method;
  /// The path and the query.
  std::string target;
  /// Names are lowercase.
  std::map<std::string, std::string> headers;
  std::string body;
  Timestamp received_at = 0;
  /// 0 for the receiver's first request.
  std::size_t index = 0;
  /// 0 for the first connection.
  std::size_t connection = 0;

  /// Returns an empty string if the header is missing.
  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

struct MockResponse {
  enum class Fault { none, reset, no_response, endless_body };

  int status = 200;
  std::string body = {};
  std::map<std::string, std::string> headers = {};
  Millis delay_ms = 0;
  Fault fault = Fault::none;
  /// If not empty, these are sent verbatim instead of the fields above, with a pause after each. An empty
  /// chunk closes the connection.
  std::vector<std::string> raw_chunks = {};
};

class Receiver {
 public:
  /// Called on the connection's thread, so it may block, and calls may be concurrent.
  using Handler = std::function<MockResponse(const ReceivedRequest&)>;

  /// Without a handler, responds with 200.
  explicit Receiver(Handler handler = {});
  ~Receiver();

  void set_handler(Handler handler);
  /// Makes the receiver respond after the request headers, before it reads the body.
  void enable_early_response();

  int port() const;
  std::string url(const std::string& path = "/") const;
  /// In order of arrival.
  std::vector<ReceivedRequest> requests() const;
  std::size_t request_count() const;
  std::size_t open_connection_count() const;
  /// Returns all requests once there are at least `min_count`. Throws on timeout.
  std::vector<ReceivedRequest> wait_for_requests(std::size_t min_count) const;
  /// Returns the highest number of requests that were in flight at the same time.
  std::size_t max_concurrency() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill::test
