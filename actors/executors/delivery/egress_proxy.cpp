#include "actors/executors/delivery/egress_proxy.hpp"

#include <algorithm>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "events/support/url.hpp"

namespace waybill::delivery {
namespace {

/// `Example.com.` becomes `.example.com`, so that a suffix matches only whole labels.
std::string get_domain_suffix(const ParsedUrl& url) {
  std::string host = absl::AsciiStrToLower(url.get_part(CURLUPART_HOST).value_or(""));
  if (host.ends_with('.')) host.pop_back();
  return host.starts_with('.') ? host : '.' + host;
}

}  // namespace

EgressProxy::EgressProxy(std::string_view url) {
  ParsedUrl parsed{std::string(url)};
  const auto port = parsed.get_part(CURLUPART_PORT);
  if (url.contains('\0') || parsed.error() || parsed.get_part(CURLUPART_SCHEME) != "http" || !port ||
      port == "0" || parsed.get_part(CURLUPART_PATH) != "/" ||
      url.find_first_of("?#") != std::string_view::npos || !parsed.convert_host_to_ascii()) {
    throw std::invalid_argument(
        "must be http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, with USER and PASSWORD percent-encoded");
  }
  url_ = parsed.get_part(CURLUPART_URL).value();
  authority_ = fmt::format("{}:{}", parsed.get_part(CURLUPART_HOST).value(), *port);
}

void EgressProxy::add_exception(std::string_view pattern) {
  const std::invalid_argument error(
      "must be a domain name such as example.com, or a CIDR range such as 10.0.0.0/8");
  if (pattern.find_first_of("/:") != std::string_view::npos || parse_address(pattern)) {
    try {
      return direct_networks_.push_back(Network::parse(pattern));
    } catch (const std::invalid_argument&) {
      throw error;
    }
  }
  ParsedUrl parsed(fmt::format("http://{}", pattern));
  if (parsed.error() || pattern.find_first_of("*,@?#") != std::string_view::npos ||
      !parsed.convert_host_to_ascii())
    throw error;
  direct_domains_.push_back(get_domain_suffix(parsed));
}

bool EgressProxy::is_exception(const std::string& url, const IpAddress& address) const {
  const std::string host = get_domain_suffix(ParsedUrl(url));
  return std::ranges::any_of(direct_domains_,
                             [&](const std::string& domain) { return host.ends_with(domain); }) ||
         std::ranges::any_of(direct_networks_,
                             [&](const Network& network) { return network.contains(address); });
}

}  // namespace waybill::delivery
