#include "actors/executors/http/http_reply.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <boost/beast/http/basic_parser.hpp>

namespace waybill::delivery {
namespace {

namespace beast = boost::beast;

/// Limits the total size of all heads, and the framing between two chunks.
constexpr std::size_t reply_head_bytes_max = 300 << 10;

std::runtime_error make_not_http_error() { return std::runtime_error("the reply is not HTTP"); }
std::runtime_error make_truncated_reply_error() {
  return std::runtime_error("the connection was closed before the reply's end");
}

long parse_status_code(std::string_view line) {
  const std::size_t digits = std::min(line.find_first_not_of(' ', line.find(' ')), line.size());
  const std::string_view code = line.substr(digits, 3);
  long status = 0;
  if (!absl::SimpleAtoi({code.data(), code.size()}, &status) || status < 100) throw make_not_http_error();
  return status;
}

/// Returns the offset after the first head in `bytes`, or 0 if it is incomplete. The search starts at `from`.
std::size_t find_head_end(std::string_view bytes, std::size_t from) {
  for (std::size_t at = bytes.find('\n', from); at != std::string_view::npos; at = bytes.find('\n', at + 1)) {
    const std::string_view before = bytes.substr(0, at);
    if (before.ends_with('\n') || before.ends_with("\n\r")) return at + 1;
  }
  return 0;
}

std::optional<std::uint32_t> parse_keep_alive_timeout(absl::string_view value) {
  for (const absl::string_view parameter : absl::StrSplit(value, ',')) {
    const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(parameter, '=');
    std::uint32_t seconds = 0;
    if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(parts.first), "timeout") &&
        absl::SimpleAtoi(parts.second, &seconds))
      return seconds;
  }
  return std::nullopt;
}

/// Beast rejects a head that has any malformed line, so it receives only the framing headers.
std::string build_framing_head(absl::string_view head, HttpReply& reply) {
  std::string framing =
      fmt::format("HTTP/1.{} {} \r\n", absl::StartsWith(head, "HTTP/1.0") ? 0 : 1, reply.status);
  std::string lengths;
  bool chunked = false;
  for (const absl::string_view line : absl::StrSplit(head, '\n')) {
    const std::pair<absl::string_view, absl::string_view> field =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    const absl::string_view name = absl::StripTrailingAsciiWhitespace(field.first);
    const absl::string_view value = absl::StripAsciiWhitespace(field.second);
    const auto is = [&](absl::string_view expected_name) {
      return absl::EqualsIgnoreCase(name, expected_name);
    };
    if (is("Connection")) {
      const std::string options = absl::AsciiStrToLower(value);
      if (options.contains("close")) framing += "Connection: close\r\n";
      if (options.contains("keep-alive")) framing += "Connection: keep-alive\r\n";
    }
    if (is("Content-Length")) absl::StrAppend(&lengths, "Content-Length: ", value, "\r\n");
    if (is("Transfer-Encoding")) chunked |= absl::EndsWithIgnoreCase(value, "chunked");
    if (is("Keep-Alive")) reply.idle_timeout_seconds = parse_keep_alive_timeout(value);
    if (is("Retry-After") && reply.retry_after.empty()) reply.retry_after = std::string(value);
  }
  // RFC 9112, 6.3: chunks override a length, and what comes after both cannot be trusted.
  if (chunked && !lengths.empty()) framing += "Connection: close\r\n";
  return framing.append(chunked ? "Transfer-Encoding: chunked\r\n" : lengths).append("\r\n");
}

}  // namespace

class ReplyReader::BodyParser final : public beast::http::basic_parser<false> {
 public:
  explicit BodyParser(bool is_head_request) {
    skip(is_head_request);
    header_limit(2 * reply_head_bytes_max);
    body_limit(boost::none);
  }

  std::size_t step(std::string_view bytes, beast::error_code& error) {
    return put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
  }

  HttpReply reply;

 private:
  std::size_t on_body_impl(beast::string_view bytes, beast::error_code&) override {
    reply.body.add(bytes);
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, beast::string_view bytes, beast::error_code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_request_impl(beast::http::verb, beast::string_view, beast::string_view, int,
                       beast::error_code&) override {}
  void on_response_impl(int, beast::string_view, int, beast::error_code&) override {}
  void on_field_impl(beast::http::field, beast::string_view, beast::string_view,
                     beast::error_code&) override {}
  void on_header_impl(beast::error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, beast::error_code&) override {}
  void on_chunk_header_impl(std::uint64_t, beast::string_view, beast::error_code&) override {}
  void on_finish_impl(beast::error_code&) override {}
};

ReplyReader::ReplyReader(bool is_head_request, std::size_t body_prefix_bytes_max)
    : parser_(std::make_unique<BodyParser>(is_head_request)) {
  parser_->reply.body = BodyPrefix(body_prefix_bytes_max);
}

ReplyReader::~ReplyReader() = default;

void ReplyReader::read(std::string_view bytes) {
  buffer_.erase(0, buffer_.size() - unread_.size());
  unread_ = buffer_.append(bytes);
  while (!is_done() && !unread_.empty() && (reply().status ? read_body() : read_head())) {
  }
  if (!is_done() && interim_bytes_ + unread_.size() > reply_head_bytes_max) {
    throw std::runtime_error(
        fmt::format("the reply's head is longer than {} KiB", reply_head_bytes_max >> 10));
  }
}

bool ReplyReader::read_head() {
  if (!std::string_view("HTTP/").starts_with(unread_.substr(0, 5))) throw make_not_http_error();
  const std::string_view head = unread_.substr(0, find_head_end(unread_, searched_size_));
  searched_size_ = head.empty() ? unread_.size() : 0;
  if (head.empty()) return false;
  unread_.remove_prefix(head.size());
  const long status = parse_status_code(head.substr(0, head.find('\n')));
  if (status < 200) {
    interim_bytes_ += head.size();
    return true;
  }

  parser_->reply.status = status;
  parser_->reply.head = head;
  beast::error_code error;
  parser_->step(build_framing_head({head.data(), head.size()}, parser_->reply), error);
  // A server that omits CR in the head omits it between chunks too, where Beast would wait indefinitely.
  is_malformed_ = error || (parser_->chunked() && !head.ends_with("\r\n"));
  return true;
}

bool ReplyReader::read_body() {
  // Beast 1.81 fails an assertion if an empty body's last chunk is split at this point.
  if (parser_->chunked() && unread_ == "0\r\n\r") return false;
  beast::error_code error;
  unread_.remove_prefix(parser_->step(unread_, error));
  is_malformed_ = error && error != beast::http::error::need_more;
  return !error;
}

void ReplyReader::read_end() {
  if (!reply().status) {
    if (unread_.empty()) throw std::runtime_error("the connection was closed or reset before any reply");
    if (!unread_.ends_with('\n')) throw make_truncated_reply_error();
    read("\r\n");
    if (!reply().status) throw make_not_http_error();
  }
  beast::error_code error;
  if (!is_done()) parser_->put_eof(error);
  if (error) throw make_truncated_reply_error();
}

bool ReplyReader::is_done() const { return is_malformed_ || parser_->is_done(); }

bool ReplyReader::is_connection_reusable() const {
  return parser_->is_done() && parser_->keep_alive() && unread_.empty();
}

const HttpReply& ReplyReader::reply() const { return parser_->reply; }

}  // namespace waybill::delivery
