#include "events/task/evidence.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

namespace waybill {

std::string encode_evidence(const Evidence& evidence) {
  const std::string status = evidence.status_code ? fmt::to_string(*evidence.status_code) : "";
  std::string bytes;
  bytes.reserve(evidence.url.size() + status.size() + evidence.request_headers.size() +
                evidence.response_headers.size() + 3);
  for (const std::string_view field : {evidence.url, std::string_view(status), evidence.request_headers})
    bytes.append(field).push_back('\0');
  bytes += evidence.response_headers;
  return bytes;
}

Evidence decode_evidence(std::string_view bytes) {
  const auto pop_field = [&] {
    const std::string_view field = bytes.substr(0, bytes.find('\0'));
    bytes.remove_prefix(std::min(field.size() + 1, bytes.size()));
    return field;
  };
  Evidence evidence{.url = pop_field()};
  const std::string_view status = pop_field();
  std::int64_t status_code = 0;
  if (std::from_chars(status.data(), status.data() + status.size(), status_code).ec == std::errc{})
    evidence.status_code = status_code;
  evidence.request_headers = pop_field();
  evidence.response_headers = bytes;
  return evidence;
}

}  // namespace waybill
