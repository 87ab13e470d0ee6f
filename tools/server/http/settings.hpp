// The HTTP server's settings. docs/limits.md explains the limits.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "events/support/limits.hpp"

namespace waybill::http {

struct Settings {
  /// HOST:PORT. Port 0 selects a free port.
  std::string listen = "127.0.0.1:7420";
  /// PEM files. Without them the server uses plain HTTP.
  std::filesystem::path certificate, key;

  /// Limits the connections with a request in progress. Idle connections are closed to admit new ones.
  std::size_t connections_max = 10'000;
  /// Limits the total of all request bodies in memory and, separately, of all unsent responses.
  std::size_t buffer_bytes_max = 128 * limits::mib;
  /// The timeout for a request's head, and for a pause in sending a body or receiving a response.
  Millis stall_ms = 30'000;
};

/// Limits the request line and headers together.
inline constexpr std::size_t head_bytes_max = 32 * limits::kib;
/// Bodies and responses up to this size are exempt from `buffer_bytes_max`, so that leases are still renewed.
inline constexpr std::size_t small_body_bytes = 16 * limits::kib;
/// The idle timeout. Longer than that of clients and proxies, so that they close the connection first.
inline constexpr Millis idle_ms = 125'000;

}  // namespace waybill::http
