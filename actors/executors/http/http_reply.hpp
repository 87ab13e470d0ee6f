// Parses a partner's HTTP reply incrementally.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "actors/executors/delivery/body_prefix.hpp"

namespace waybill::delivery {

struct HttpReply {
  /// 0 until the head of the final (non-1xx) reply is complete.
  long status = 0;
  /// Its status line and headers, as received.
  std::string head;
  std::string retry_after;
  /// From `Keep-Alive: timeout=N`: how long the server keeps an idle connection open.
  std::optional<std::uint32_t> idle_timeout_seconds;
  BodyPrefix body;
};

/// A partner that replied 200 has the document, even if the rest of its reply is malformed. So a protocol
/// error after the status line is treated as the end of the reply.
class ReplyReader {
 public:
  explicit ReplyReader(bool is_head_request,
                       std::size_t body_prefix_bytes_max = BodyPrefix::default_bytes_max);
  ~ReplyReader();

  /// Both throw std::runtime_error if the reply is not HTTP, is too long, or is truncated.
  void read(std::string_view bytes);
  void read_end();

  bool is_done() const;
  /// Whether the reply is complete and the connection can carry another request.
  bool is_connection_reusable() const;
  const HttpReply& reply() const;

 private:
  class BodyParser;

  /// Both return false if they need more bytes.
  bool read_head();
  bool read_body();

  std::unique_ptr<BodyParser> parser_;
  std::string buffer_;
  /// The unparsed suffix of `buffer_`, and how many of its bytes have been searched for the end of a head.
  std::string_view unread_;
  std::size_t searched_size_ = 0;
  std::size_t interim_bytes_ = 0;
  bool is_malformed_ = false;
};

}  // namespace waybill::delivery
