// An SSH server's public keys.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace waybill::delivery {

/// In order of preference.
inline constexpr auto host_key_types = std::to_array<std::string_view>(
    {"ssh-ed25519", "ecdsa-sha2-nistp521", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp256", "ssh-rsa"});

struct HostKey {
  /// Such as ssh-ed25519.
  std::string get_type() const;
  /// `TYPE BASE64`.
  std::string to_string() const;
  bool operator==(const HostKey&) const = default;

  /// As the SSH protocol sends it.
  std::string bytes;
};

/// Finds each distinct key in the lines of a .pub file, of known_hosts or of ssh-keyscan.
std::vector<HostKey> parse_host_keys(std::string_view text);
/// One `TYPE BASE64` on each line.
std::string format_host_keys(const std::vector<HostKey>& keys);

}  // namespace waybill::delivery
