#include "tools/server/http/response_head.hpp"

#include <algorithm>
#include <ctime>

#include <absl/strings/ascii.h>
#include <fmt/chrono.h>
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/fields.hpp>
#include <boost/beast/http/status.hpp>

namespace waybill::http {
namespace {

std::string_view get_http_date() {
  thread_local std::time_t second = 0;
  thread_local std::string text;
  if (const std::time_t now = std::time(nullptr); now != second) {
    second = now;
    text = fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(now));
  }
  return text;
}

/// Beast does not validate values, and a line break in one would inject a header.
std::string replace_control_characters(std::string value) {
  std::ranges::replace_if(value, absl::ascii_iscntrl, ' ');
  return value;
}

}  // namespace

std::string_view get_reason_phrase(int status) {
  return boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(status));
}

void append_head(std::string& out, const Response& response, const Framing& framing) {
  using boost::beast::http::field;
  boost::beast::http::fields fields;
  fields.insert(field::date, get_http_date());
  if (response.status != 204 && response.status != 304) {
    if (response.content_type.empty()) {
      fields.insert(field::content_type, "application/json");
    } else {
      fields.insert(field::content_type, replace_control_characters(response.content_type));
      fields.insert("X-Content-Type-Options", "nosniff");
    }
    if (framing.size) fields.insert(field::content_length, std::to_string(*framing.size));
    if (framing.chunked) fields.insert(field::transfer_encoding, "chunked");
  }
  if (!framing.keep_alive) fields.insert(field::connection, "close");
  if (framing.keep_alive && framing.http_1_0) fields.insert(field::connection, "keep-alive");
  for (const auto& [name, value] : response.headers) {
    // A message has one Date, and an MDN brings its own.
    if (name == "Date") fields.erase(field::date);
    fields.insert(name, replace_control_characters(value));
  }

  const boost::beast::http::fields::writer writer(fields, /*version=*/11, response.status);
  for (const auto buffer : boost::beast::buffers_range(writer.get())) {
    out.append(static_cast<const char*>(buffer.data()), buffer.size());
  }
}

std::string encode_chunk(std::string_view bytes) {
  return boost::beast::buffers_to_string(boost::beast::http::make_chunk(boost::asio::buffer(bytes)));
}

std::string encode_last_chunk() {
  return boost::beast::buffers_to_string(boost::beast::http::make_chunk_last());
}

}  // namespace waybill::http
