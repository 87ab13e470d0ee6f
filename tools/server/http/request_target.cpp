#include "tools/server/http/request_target.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include <absl/strings/ascii.h>

#include "events/support/request_error.hpp"

namespace waybill::http {
namespace {

bool is_registered_name(std::string_view name) {
  for (std::size_t index = 0; index < name.size(); ++index) {
    if (name[index] == '%') {
      const std::string_view digits = name.substr(index + 1, 2);
      if (digits.size() != 2 || !std::ranges::all_of(digits, absl::ascii_isxdigit)) return false;
    } else if (!absl::ascii_isalnum(name[index]) &&
               !std::string_view("-._~!$&'()*+,;=").contains(name[index])) {
      return false;
    }
  }
  return true;
}

bool is_ipv6_literal(std::string_view name) {
  in6_addr address{};
  return name.starts_with('[') && name.ends_with(']') && !name.contains('\0') &&
         inet_pton(AF_INET6, std::string(name.substr(1, name.size() - 2)).c_str(), &address) == 1;
}

}  // namespace

bool is_valid_host(std::string_view host) {
  const std::size_t last_non_digit = host.find_last_not_of("0123456789");
  if (last_non_digit != host.npos && host[last_non_digit] == ':') host = host.substr(0, last_non_digit);
  return is_registered_name(host) || is_ipv6_literal(host);
}

std::string convert_to_origin_form(std::string_view method, std::string_view target) {
  if (method == "OPTIONS" && target == "*") return "*";
  const std::size_t scheme_end = target.find("://");
  const std::string scheme = absl::AsciiStrToLower(std::string(target.substr(0, scheme_end)));
  if (scheme_end != target.npos && (scheme == "http" || scheme == "https")) {
    target.remove_prefix(scheme_end + 3);
    const std::string_view authority = target.substr(0, target.find_first_of("/?"));
    target.remove_prefix(authority.size());
    if (!authority.empty() && !authority.starts_with(':') && is_valid_host(authority)) {
      return (target.starts_with('/') ? "" : "/") + std::string(target);
    }
  }
  throw RequestError(
      ErrorKind::invalid_request, "bad_http",
      "the request target must be a path, or an http or https URL with a host and no credentials");
}

}  // namespace waybill::http
