// A minimal HTTP client: it does not retry, follow redirects or treat any status as an error.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include <boost/json/value.hpp>

#include "tests/support/wait.hpp"

namespace waybill::test {

using Json = boost::json::value;
/// Received header names are lowercase.
using Headers = std::map<std::string, std::string>;

/// Throws, with `text` in the message, if it is not valid JSON.
Json parse_json(std::string_view text);
/// `pointer` is a JSON Pointer such as `/tasks/0/id`. If it matches nothing, `get_value` returns null and the
/// others throw.
Json get_value(const Json& value, std::string_view pointer);
std::string get_string(const Json& value, std::string_view pointer);
std::int64_t get_integer(const Json& value, std::string_view pointer);
Timestamp get_timestamp(const Json& value, std::string_view pointer);

/// JSON text, constructed from a string or a value: `R"({"service":"a"})"` or `Json{{"service", name}}`.
struct JsonBody {
  JsonBody(const char* json = "") : text(json) {}
  JsonBody(std::string json) : text(std::move(json)) {}
  JsonBody(const Json& value);
  JsonBody(const boost::json::object& value) : JsonBody(Json(value)) {}

  std::string text;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  std::string body = {};
  /// An empty value removes a header that would be sent by default.
  Headers headers = {};
  Millis timeout_ms = default_timeout_ms;
  /// Called with the accumulated body after each chunk. Returning true ends the request.
  std::function<bool(const std::string&)> should_stop = {};
};

struct HttpReply {
  /// 0 if there was no reply; `text` then holds the error.
  int status = 0;
  Headers headers;
  std::string text;

  Json json() const { return parse_json(text); }
  /// Returns an empty string if the header is missing.
  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
  /// Returns the parsed body, or null if it is empty. Throws unless the status is 2xx.
  Json ok() const;
};

/// Thread-safe. Each call opens a new connection.
HttpReply fetch(const HttpRequest& request);

}  // namespace waybill::test
