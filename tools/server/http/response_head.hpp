// Serializes the status line and headers of a response.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tools/server/http/exchange.hpp"

namespace waybill::http {

/// How the end of the body is delimited, and whether the connection stays open.
struct Framing {
  /// If neither is set, the body ends with the connection.
  std::optional<std::uint64_t> size;
  bool chunked = false;
  bool keep_alive = false;
  bool http_1_0 = false;
};

void append_head(std::string& out, const Response& response, const Framing& framing);

/// The chunked transfer coding. `bytes` must not be empty.
std::string encode_chunk(std::string_view bytes);
std::string encode_last_chunk();

std::string_view get_reason_phrase(int status);

}  // namespace waybill::http
