// Decides which IP addresses a delivery may connect to.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct sockaddr;

namespace waybill::delivery {

class EgressProxy;

/// IPv4 addresses are stored in IPv6-mapped form, so both notations compare equal.
using IpAddress = std::array<std::uint8_t, 16>;

/// Accepts every literal that the resolver does, such as 0x7f.1, 2130706433 and [::1]. nullopt for a host
/// name.
std::optional<IpAddress> parse_address(std::string_view host);
/// nullopt unless the address family is IPv4 or IPv6.
std::optional<IpAddress> to_ip_address(const sockaddr& socket_address);
bool is_ipv4(const IpAddress& address);
std::string format_address(const IpAddress& address);

struct Network {
  /// Accepts a CIDR range or a single address. Throws std::invalid_argument.
  static Network parse(std::string_view text);
  bool contains(const IpAddress& address) const;

  IpAddress base{};
  int prefix_bits = 0;
};

/// Permits public addresses and those in the allowed networks. Thread-safe.
class AddressPolicy {
 public:
  /// Throws std::invalid_argument, naming it, for a network that is not a CIDR range.
  explicit AddressPolicy(const std::vector<std::string>& allowed_networks,
                         std::shared_ptr<const EgressProxy> proxy = nullptr);

  bool permits(const IpAddress& address) const;
  /// The proxy through which permitted addresses are reached, or null.
  const EgressProxy* get_proxy() const { return proxy_.get(); }

 private:
  std::vector<Network> allowed_;
  std::shared_ptr<const EgressProxy> proxy_;
};

/// Returns the error text for a forbidden `address`, including the option that allows it.
std::string describe_forbidden_address(const IpAddress& address);

}  // namespace waybill::delivery
