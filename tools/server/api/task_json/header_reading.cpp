// Validates the HTTP headers of a partner or of a delivery. No error repeats a value.
#include <algorithm>
#include <array>
#include <set>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::api {

HeaderList read_headers(json::Value object, json::Names other_reserved_names) {
  constexpr auto reserved_names = std::to_array<std::string_view>(
      {"connection", "content-length", "expect", "host", "transfer-encoding", "upgrade", "webhook-id",
       "webhook-message-type", "webhook-signature", "webhook-timestamp"});
  const auto is_token_character = [](char character) {
    return absl::ascii_isalnum(character) || std::string_view("!#$%&'*+-.^_`|~").contains(character);
  };
  HeaderList headers;
  std::set<std::string> lowercase_names;
  for (const json::Value header : object.get_members(limits::headers_max)) {
    const std::string name(header.key());
    if (name.empty() || name.size() > limits::name_bytes_max ||
        !std::ranges::all_of(name, is_token_character))
      header.throw_invalid_value("is not the name of a header");
    const std::string lowercase_name = absl::AsciiStrToLower(name);
    if (lowercase_name == "content-type")
      header.throw_invalid_value("comes from each document; set document.content_type");
    if (std::ranges::contains(reserved_names, lowercase_name) ||
        std::ranges::contains(other_reserved_names, lowercase_name))
      header.throw_invalid_value("is set by waybill; omit it");
    if (!lowercase_names.insert(lowercase_name).second) header.throw_invalid_value("is given twice");
    std::string value(header.get_string(limits::header_value_bytes_max));
    // A line break would inject another header.
    if (std::ranges::any_of(value, absl::ascii_iscntrl))
      header.throw_invalid_value("must not hold control characters");
    absl::StripAsciiWhitespace(&value);
    headers.push_back(
        std::make_unique<schema::AttributeT>(schema::AttributeT{.name = name, .value = std::move(value)}));
  }
  return headers;
}

HeaderList read_delivery_headers(json::Value object) {
  constexpr auto reserved_names =
      std::to_array<std::string_view>({"accept", "keep-alive", "proxy-authorization", "proxy-connection",
                                       "te", "traceparent", "tracestate", "trailer", "user-agent"});
  HeaderList headers = read_headers(object, reserved_names);
  std::size_t byte_count = 0;
  for (const auto& header : headers) byte_count += header->name.size() + header->value.size();
  if (byte_count > limits::delivery_headers_bytes_max) {
    object.throw_invalid_value(
        fmt::format("must have at most {} bytes of names and values", limits::delivery_headers_bytes_max));
  }
  // The fingerprint must not depend on their order.
  std::ranges::sort(headers, {}, &schema::AttributeT::name);
  return headers;
}

}  // namespace waybill::api
