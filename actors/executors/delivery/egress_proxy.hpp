// The setting `egress_proxy`: an HTTP proxy through which connections to partners are tunnelled.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "actors/executors/delivery/address_policy.hpp"

namespace waybill::delivery {

/// Errors are std::invalid_argument with the rule that the value breaks. They never quote the value, which
/// may contain a password.
class EgressProxy {
 public:
  /// `url` is `http://[USER:PASSWORD@]HOST:PORT`.
  explicit EgressProxy(std::string_view url);

  /// `pattern` is a CIDR range, an address, or a domain name, which includes its subdomains.
  void add_exception(std::string_view pattern);
  /// Whether `address`, to which the host of `url` resolved, is connected to directly.
  bool is_exception(const std::string& url, const IpAddress& address) const;

  /// Includes the credentials, so it is only for libcurl.
  const std::string& get_url() const { return url_; }
  /// `HOST:PORT`, for messages.
  const std::string& get_authority() const { return authority_; }

 private:
  std::string url_;
  std::string authority_;
  std::vector<Network> direct_networks_;
  /// As `get_domain_suffix` returns them.
  std::vector<std::string> direct_domains_;
};

}  // namespace waybill::delivery
