// Sends HTTP API requests over one connection, and retries them when that is safe.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "events/support/json/shared_value.hpp"
#include "events/support/request_error.hpp"
#include "events/support/time.hpp"

namespace waybill::client {

struct ConnectionOptions {
  std::string url;
  std::string token;
  /// Added to every request, unless it is empty.
  std::string domain;
  /// How long to retry a request while the server is overloaded, or is unreachable after an earlier response.
  Millis retry_timeout_ms = 30'000;
  /// Added to every request. Each as `Name: value`.
  std::vector<std::string> headers = {};
};

/// Defaults an empty `url` to WAYBILL_URL or the local server, and an empty `token` to WAYBILL_TOKEN or, for
/// a loopback server, the token file in `data_directory`. Throws if there is no token.
ConnectionOptions resolve_connection_options(ConnectionOptions options = {},
                                             const std::filesystem::path& data_directory = "waybill-data");

/// No response was received.
class UnreachableError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Whether the server was overloaded or failed, so that the same request may succeed later.
inline bool is_retryable(const RequestError& request_error) {
  return request_error.kind == ErrorKind::overloaded || is_server_error(request_error.kind);
}

using Query = std::vector<std::pair<std::string, std::string>>;

/// Whether a request may be retried when it is unknown whether the server executed it.
enum class RetrySafety { unsafe, safe };

struct ApiRequest {
  std::string method = "GET";
  /// Pass user input through `escape_path_segment`.
  std::string path;
  Query query;
  std::string body;
  /// Streamed instead of `body`; `-` is standard input. The request is retried only for a regular file.
  std::filesystem::path body_file;
  std::string content_type = "application/json";
  /// Each as `Name: value`.
  std::vector<std::string> headers;
  /// A GET is always safe.
  RetrySafety retry_safety = RetrySafety::unsafe;
  /// The request fails if no byte is transferred for this long. 0 disables the timeout.
  Millis idle_timeout_ms = 120'000;
  /// Receives a 2xx response's body in chunks, and returns false to end the request. Once it has been called,
  /// the request is not retried.
  std::function<bool(std::string_view)> on_data;
  /// Polled at least ten times a second. Returning true ends the request with UnreachableError.
  std::function<bool()> is_cancelled;
  /// Called periodically with the number of body bytes sent.
  std::function<void(std::int64_t)> on_sent;
};

struct Response {
  int status = 0;
  std::string body;
  /// Names are in lower case.
  std::map<std::string, std::string> headers;
};

/// A body that is not a JSON object, such as a proxy's HTML page, reads as null. Throws std::runtime_error,
/// and never RequestError, for a malformed object.
json::SharedValue parse_response_body(std::string_view body, json::Names opaque = json::payload_fields);

/// Percent-encodes one segment of a path.
std::string escape_path_segment(std::string_view segment);

/// Returns a random idempotency key.
std::string generate_random_key();
/// Returns a JSON object that has only such an `idempotency_key`.
std::string make_idempotent_body();

/// Not thread-safe. Throws for a status other than 2xx.
class ApiClient {
 public:
  explicit ApiClient(ConnectionOptions connection);
  ~ApiClient();

  Response send(const ApiRequest& request);
  json::SharedValue get(std::string path, Query query = {});
  json::SharedValue put(std::string path, std::string body);
  json::SharedValue post(std::string path, std::string body = "{}",
                         RetrySafety retry_safety = RetrySafety::unsafe);
  void remove(std::string path);
  /// PUTs the body that `modify` makes from the stored entity, which is null if there is none. Repeats if the
  /// entity changes in between, so that no concurrent change is lost.
  json::SharedValue update(const std::string& path,
                           const std::function<std::string(const json::SharedValue& stored)>& modify);

  /// Follows the cursor, and returns up to `limit` items of the array `member`.
  std::vector<json::SharedValue> list(const std::string& path, std::string_view member,
                                      const Query& query = {}, std::size_t limit = SIZE_MAX,
                                      json::Names opaque = json::payload_fields);

  const ConnectionOptions& connection() const { return connection_; }

 private:
  class Transport;
  ConnectionOptions connection_;
  std::unique_ptr<Transport> transport_;
  bool has_received_response_ = false;
};

}  // namespace waybill::client
