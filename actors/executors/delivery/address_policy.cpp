#include "actors/executors/delivery/address_policy.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include <absl/strings/numbers.h>
#include <arpa/inet.h>
#include <fmt/format.h>

namespace waybill::delivery {
namespace {

constexpr int mapped_prefix_bytes = 12;

IpAddress map_ipv4_to_ipv6(const void* four_bytes) {
  IpAddress address{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::memcpy(&address[mapped_prefix_bytes], four_bytes, 4);
  return address;
}

std::optional<IpAddress> parse_plain_address(const std::string& text) {
  IpAddress address{};
  if (inet_pton(AF_INET, text.c_str(), address.data()) == 1) return map_ipv4_to_ipv6(address.data());
  if (inet_pton(AF_INET6, text.c_str(), address.data()) == 1) return address;
  return std::nullopt;
}

bool is_in_any_network(const std::vector<Network>& networks, const IpAddress& address) {
  return std::ranges::any_of(networks, [&](const Network& network) { return network.contains(address); });
}

std::vector<Network> parse_networks(const std::vector<std::string>& texts) {
  std::vector<Network> networks;
  for (const std::string& text : texts) networks.push_back(Network::parse(text));
  return networks;
}

bool is_public(const IpAddress& address) {
  static const std::vector<Network> internal = parse_networks({
      "0.0.0.0/8",         // this host
      "127.0.0.0/8",       // loopback
      "10.0.0.0/8",        // private
      "172.16.0.0/12",     // private
      "192.168.0.0/16",    // private
      "100.64.0.0/10",     // carriers' own
      "198.18.0.0/15",     // laboratories' own
      "169.254.0.0/16",    // link-local, where most clouds have their host services
      "168.63.129.16/32",  // Azure's host services
      "192.0.0.0/24",      // protocol assignments
      "2001::/23",         // protocol assignments, Teredo among them
      "224.0.0.0/3",       // multicast, reserved and broadcast
  });
  static const Network global_unicast = Network::parse("2000::/3");
  // A gateway translates these two ranges to the embedded IPv4 address.
  static const Network nat64 = Network::parse("64:ff9b::/96");
  static const Network six_to_four = Network::parse("2002::/16");

  if (nat64.contains(address)) return is_public(map_ipv4_to_ipv6(&address[12]));
  if (six_to_four.contains(address)) return is_public(map_ipv4_to_ipv6(&address[2]));
  return (is_ipv4(address) || global_unicast.contains(address)) && !is_in_any_network(internal, address);
}

}  // namespace

bool is_ipv4(const IpAddress& address) { return address == map_ipv4_to_ipv6(&address[mapped_prefix_bytes]); }

std::optional<IpAddress> parse_address(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.ends_with('.')) host.remove_suffix(1);
  const std::string text(host.substr(0, host.find('%')));
  if (in_addr ipv4{}; inet_aton(text.c_str(), &ipv4)) return map_ipv4_to_ipv6(&ipv4);
  return parse_plain_address(text);
}

std::optional<IpAddress> to_ip_address(const sockaddr& socket_address) {
  if (socket_address.sa_family == AF_INET) {
    return map_ipv4_to_ipv6(&reinterpret_cast<const sockaddr_in&>(socket_address).sin_addr);
  }
  if (socket_address.sa_family != AF_INET6) return std::nullopt;
  return std::to_array(reinterpret_cast<const sockaddr_in6&>(socket_address).sin6_addr.s6_addr);
}

std::string format_address(const IpAddress& address) {
  char text[INET6_ADDRSTRLEN];
  return is_ipv4(address) ? inet_ntop(AF_INET, &address[mapped_prefix_bytes], text, sizeof text)
                          : inet_ntop(AF_INET6, address.data(), text, sizeof text);
}

Network Network::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::optional<IpAddress> base = parse_plain_address(std::string(text.substr(0, slash)));
  const int bits_max = text.contains(':') ? 128 : 32;
  int bits = bits_max;
  const bool has_valid_prefix =
      slash == std::string_view::npos || absl::SimpleAtoi(std::string(text.substr(slash + 1)), &bits);
  if (!base || !has_valid_prefix || bits < 0 || bits > bits_max) {
    throw std::invalid_argument(fmt::format(
        "the allowed network \"{}\" is not a CIDR range; write it as 10.1.0.0/16 or fd00::/8", text));
  }
  return {*base, 128 - bits_max + bits};
}

bool Network::contains(const IpAddress& address) const {
  const int full_byte_count = prefix_bits / 8;
  const int remaining_bit_count = prefix_bits % 8;
  return std::equal(base.begin(), base.begin() + full_byte_count, address.begin()) &&
         (remaining_bit_count == 0 ||
          (base[full_byte_count] ^ address[full_byte_count]) >> (8 - remaining_bit_count) == 0);
}

AddressPolicy::AddressPolicy(const std::vector<std::string>& allowed_networks,
                             std::shared_ptr<const EgressProxy> proxy)
    : allowed_(parse_networks(allowed_networks)), proxy_(std::move(proxy)) {}

bool AddressPolicy::permits(const IpAddress& address) const {
  return is_in_any_network(allowed_, address) || is_public(address);
}

std::string describe_forbidden_address(const IpAddress& address) {
  return fmt::format(
      "{0}, a loopback, private or link-local address; to allow it, start the server with "
      "--allow-network {0}/{1}",
      format_address(address), is_ipv4(address) ? 32 : 128);
}

}  // namespace waybill::delivery
