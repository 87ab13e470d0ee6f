#include "tools/clients/cpp/core/api_client.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <random>
#include <thread>

#include "events/commit/ids.hpp"
#include "events/support/text.hpp"
#include "tools/clients/cpp/core/transport.hpp"
#include "tools/server/http/status.hpp"

namespace waybill::client {
namespace {

void default_to_environment_variable(std::string& setting, const char* name) {
  if (const char* value = std::getenv(name); value && setting.empty()) setting = value;
}

RequestError parse_error_response(const Response& response) {
  try {
    const json::SharedValue problem(response.body);
    if (problem["code"].is_string())
      return {http::get_error_kind(response.status), problem["code"].get_text(), problem["detail"].get_text(),
              problem["field"].get_text()};
  } catch (const std::exception&) {
    // The response is not from waybill; a proxy may have sent it.
  }
  return {http::get_error_kind(response.status), "http_error",
          "HTTP status " + std::to_string(response.status) + ": " + to_valid_utf8(response.body, 200)};
}

/// Returns false if `request` was cancelled during the wait.
bool sleep_before_retry(const ApiRequest& request, Millis wait) {
  constexpr Millis step = 50;
  for (; wait > 0; wait -= step) {
    if (request.is_cancelled && request.is_cancelled()) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(step));
  }
  return true;
}

}  // namespace

ConnectionOptions resolve_connection_options(ConnectionOptions options,
                                             const std::filesystem::path& data_directory) {
  default_to_environment_variable(options.url, "WAYBILL_URL");
  default_to_environment_variable(options.token, "WAYBILL_TOKEN");
  default_to_environment_variable(options.domain, "WAYBILL_DOMAIN");
  if (options.url.empty()) options.url = "http://127.0.0.1:7420";
  if (!options.token.empty()) return options;
  if (!is_loopback_url(options.url))
    throw std::runtime_error("set WAYBILL_TOKEN to a token for " + options.url);
  if (!(std::ifstream(data_directory / "token") >> options.token)) {
    throw std::runtime_error("WAYBILL_TOKEN is not set, and " + (data_directory / "token").string() +
                             " cannot be read; set it, or start `waybill serve` in this directory");
  }
  return options;
}

json::SharedValue parse_response_body(std::string_view body, json::Names opaque) try {
  return body.starts_with('{') ? json::SharedValue(body, opaque) : json::SharedValue();
} catch (const RequestError& error) {
  throw std::runtime_error(error.what());
}

std::string generate_random_key() {
  // Its constructor executes CPUID, which is slow in a virtual machine.
  thread_local std::random_device source;
  std::uniform_int_distribution<std::uint64_t> any;
  return format_id(any(source)) + format_id(any(source));
}

std::string make_idempotent_body() { return R"({"idempotency_key":")" + generate_random_key() + R"("})"; }

ApiClient::ApiClient(ConnectionOptions connection)
    : connection_(std::move(connection)), transport_(std::make_unique<Transport>(connection_)) {}

ApiClient::~ApiClient() = default;

Response ApiClient::send(const ApiRequest& request) {
  const bool safe = request.method == "GET" || request.retry_safety == RetrySafety::safe;
  Millis elapsed_ms = 0;
  for (Millis backoff = 50;; backoff = std::min<Millis>(backoff * 2, 1000)) {
    const Millis start_time = system_clock().steady();
    TransferResult exchange = transport_->perform(request);
    const auto wait_for_retry = [&](bool is_retry_safe) {
      const Millis wait = std::max(backoff, exchange.retry_after_ms);
      elapsed_ms += system_clock().steady() - start_time + wait;
      return is_retry_safe && !exchange.is_final && elapsed_ms <= connection_.retry_timeout_ms &&
             sleep_before_retry(request, wait);
    };

    if (!exchange.error.empty()) {
      // A server that never responded is a configuration error, reported at once. One that did may be
      // restarting.
      if (wait_for_retry(exchange.is_unsent ? has_received_response_ : safe)) continue;
      throw UnreachableError("no answer from " + connection_.url + ": " + exchange.error +
                             (exchange.is_unsent ? "; start `waybill serve`, or set WAYBILL_URL"
                              : safe             ? ""
                                                 : "; the request may have been executed"));
    }
    has_received_response_ = true;
    const int status = exchange.response.status;
    if (status / 100 == 2) return std::move(exchange.response);
    const RequestError request_error = parse_error_response(exchange.response);
    const bool is_not_stored =
        status == 429 || request_error.code == "no_owner" || request_error.code == "starting";
    if (!wait_for_retry(is_not_stored || (safe && status >= 502 && status <= 504))) throw request_error;
  }
}

json::SharedValue ApiClient::get(std::string path, Query query) {
  return parse_response_body(send({.path = std::move(path), .query = std::move(query)}).body);
}

json::SharedValue ApiClient::put(std::string path, std::string body) {
  return parse_response_body(send({.method = "PUT",
                                   .path = std::move(path),
                                   .body = std::move(body),
                                   .retry_safety = RetrySafety::safe})
                                 .body);
}

json::SharedValue ApiClient::post(std::string path, std::string body, RetrySafety retry_safety) {
  return parse_response_body(
      send({.method = "POST", .path = std::move(path), .body = std::move(body), .retry_safety = retry_safety})
          .body);
}

void ApiClient::remove(std::string path) { send({.method = "DELETE", .path = std::move(path)}); }

json::SharedValue ApiClient::update(const std::string& path,
                                    const std::function<std::string(const json::SharedValue&)>& modify) {
  constexpr int attempts_max = 50;
  for (int attempt = 1;; ++attempt) {
    Response stored;
    try {
      stored = send({.path = path});
    } catch (const RequestError& error) {
      if (error.kind != ErrorKind::not_found) throw;
    }
    ApiRequest request{.method = "PUT",
                       .path = path,
                       .body = modify(parse_response_body(stored.body)),
                       .retry_safety = RetrySafety::safe};
    if (!stored.status) request.headers.emplace_back("If-None-Match: *");
    if (stored.headers.contains("etag")) request.headers.push_back("If-Match: " + stored.headers.at("etag"));
    try {
      return parse_response_body(send(request).body);
    } catch (const RequestError& error) {
      if (error.kind != ErrorKind::precondition_failed || attempt == attempts_max) throw;
    }
  }
}

std::vector<json::SharedValue> ApiClient::list(const std::string& path, std::string_view member,
                                               const Query& query, std::size_t limit, json::Names opaque) {
  constexpr std::size_t page_max = 1000;
  std::vector<json::SharedValue> items;
  std::string cursor;
  do {
    Query page_query = query;
    page_query.emplace_back("limit", std::to_string(std::min(limit - items.size(), page_max)));
    if (!cursor.empty()) page_query.emplace_back("cursor", cursor);
    const json::SharedValue page =
        parse_response_body(send({.path = path, .query = std::move(page_query)}).body, opaque);
    std::ranges::move(page[member].get_items(), std::back_inserter(items));
    cursor = page["next"].get_text();
  } while (!cursor.empty() && items.size() < limit);
  return items;
}

}  // namespace waybill::client
