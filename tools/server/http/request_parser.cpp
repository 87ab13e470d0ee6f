#include "tools/server/http/request_parser.hpp"

#include <algorithm>
#include <limits>

#include <fmt/format.h>
#include <boost/beast/http/basic_parser.hpp>

#include "events/support/request_error.hpp"
#include "tools/server/http/request_target.hpp"
#include "tools/server/http/settings.hpp"

namespace waybill::http {

namespace beast = boost::beast;

// Beast parses. These callbacks store the result, and let the connection read a body in bounded chunks.
class RequestParser::BeastParser final : public beast::http::basic_parser<true> {
 public:
  BeastParser() {
    header_limit(head_bytes_max);
    body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  std::size_t parse_some(std::string_view bytes) {
    beast::error_code error;
    const std::size_t consumed_bytes = put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
    const bool needs_more = error == beast::http::error::need_more;
    if (error == beast::http::error::header_limit ||
        (needs_more && consumed_bytes == 0 && bytes.size() >= head_bytes_max)) {
      throw RequestError(ErrorKind::headers_too_large, "too_large",
                         fmt::format("the URL and headers are over {} bytes long", head_bytes_max));
    }
    if (error && !needs_more)
      throw RequestError(ErrorKind::invalid_request, "bad_http",
                         "the request is not HTTP/1.1: " + error.message());
    return consumed_bytes;
  }

  /// Applies RFC 9112, section 3.2, to the complete `head`.
  void validate_head() {
    if (host_count_ > 1 || (host_count_ == 0 && !head.http_1_0)) {
      throw RequestError(ErrorKind::invalid_request, "bad_http",
                         fmt::format("the request must have one Host header, and has {}", host_count_));
    }
    if (!is_valid_host(head.get_header("Host")))
      throw RequestError(ErrorKind::invalid_request, "bad_http", "the Host header must be HOST or HOST:PORT");
    if (!head.target.starts_with('/')) head.target = convert_to_origin_form(head.method, head.target);
  }

  RequestHead head;
  std::string* body = nullptr;
  std::size_t body_size_max = 0;

 private:
  void on_request_impl(beast::http::verb, beast::string_view method, beast::string_view target, int version,
                       beast::error_code&) override {
    head.method = method;
    head.target = target;
    head.http_1_0 = version == 10;
    head.fields.reserve(256);
  }

  void on_field_impl(beast::http::field field, beast::string_view name, beast::string_view value,
                     beast::error_code& error) override {
    if (is_header_done()) return;
    // Beast treats an unknown transfer coding as no body, and would parse the body as the next request.
    if (field == beast::http::field::transfer_encoding && !beast::iequals(value, "chunked")) {
      error = beast::http::error::bad_transfer_encoding;
    }
    if (field == beast::http::field::host) ++host_count_;
    if (field == beast::http::field::expect) head.expects_continue = beast::iequals(value, "100-continue");
    // W3C Trace Context joins repeated fields, which makes a repeated traceparent invalid.
    if (beast::iequals(name, "tracestate") || beast::iequals(name, "traceparent")) {
      if (const std::string_view earlier = head.get_header({name.data(), name.size()}); earlier.data()) {
        head.fields.insert(earlier.data() - head.fields.data() + earlier.size(), "," + std::string(value));
        return;
      }
    }
    head.fields.append(name.data(), name.size()).append(1, '\n');
    head.fields.append(value.data(), value.size()).append(1, '\n');
  }

  void on_header_impl(beast::error_code&) override {
    head.keep_alive = keep_alive();
    if (!chunked()) head.content_length = content_length().value_or(0);
  }

  std::size_t on_body_impl(beast::string_view bytes, beast::error_code&) override {
    const std::size_t copied_bytes = std::min(bytes.size(), body_size_max - body->size());
    body->append(bytes.data(), copied_bytes);
    return copied_bytes;
  }

  std::size_t on_chunk_body_impl(std::uint64_t, beast::string_view bytes, beast::error_code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int, beast::string_view, int, beast::error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, beast::error_code&) override {}
  void on_chunk_header_impl(std::uint64_t, beast::string_view, beast::error_code&) override {}
  void on_finish_impl(beast::error_code&) override {}

  int host_count_ = 0;
};

std::string_view RequestHead::get_header(std::string_view name) const {
  for (std::string_view remaining = fields; !remaining.empty();) {
    const std::size_t name_end = remaining.find('\n');
    const std::size_t value_end = remaining.find('\n', name_end + 1);
    if (beast::iequals(remaining.substr(0, name_end), name))
      return remaining.substr(name_end + 1, value_end - name_end - 1);
    remaining.remove_prefix(value_end + 1);
  }
  return {};
}

RequestParser::RequestParser() { reset(); }
RequestParser::~RequestParser() = default;

std::size_t RequestParser::read_head(std::string_view bytes) {
  // Some clients send an empty line after a body.
  const std::size_t blank_bytes =
      beast_->got_some() ? 0 : std::min(bytes.find_first_not_of("\r\n"), bytes.size());
  if (blank_bytes == bytes.size()) return blank_bytes;
  const std::size_t parsed_bytes = beast_->parse_some(bytes.substr(blank_bytes));
  if (has_head()) beast_->validate_head();
  return blank_bytes + parsed_bytes;
}

bool RequestParser::has_head() const { return beast_->is_header_done(); }
RequestHead RequestParser::release_head() { return std::move(beast_->head); }

std::size_t RequestParser::read_body(std::string_view bytes, std::string& body, std::size_t size_max) {
  beast_->body = &body;
  beast_->body_size_max = size_max;
  std::size_t consumed_bytes = 0;
  while (!is_done() && consumed_bytes < bytes.size() && body.size() < size_max) {
    const std::size_t step_bytes = beast_->parse_some(bytes.substr(consumed_bytes));
    if (step_bytes == 0) break;
    consumed_bytes += step_bytes;
  }
  return consumed_bytes;
}

bool RequestParser::is_done() const { return beast_->is_done(); }
void RequestParser::reset() { beast_ = std::make_unique<BeastParser>(); }

}  // namespace waybill::http
