// Parses the requests of one connection incrementally, with Beast.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace waybill::http {

struct RequestHead {
  /// Returns the first header named `name`, ignoring case. Empty if there is none.
  std::string_view get_header(std::string_view name) const;

  std::string method;
  std::string target;
  /// Each name and each value, ended by a line feed.
  std::string fields;
  /// Unset for a chunked body.
  std::optional<std::uint64_t> content_length;
  bool keep_alive = false;
  bool http_1_0 = false;
  bool expects_continue = false;
};

/// Both `read_` functions return the number of bytes consumed, and throw a RequestError for invalid HTTP.
class RequestParser {
 public:
  RequestParser();
  ~RequestParser();

  std::size_t read_head(std::string_view bytes);
  bool has_head() const;
  RequestHead release_head();

  /// Appends to `body` until that has `size_max` bytes.
  std::size_t read_body(std::string_view bytes, std::string& body, std::size_t size_max);
  bool is_done() const;

  void reset();

 private:
  class BeastParser;
  std::unique_ptr<BeastParser> beast_;
};

}  // namespace waybill::http
