#include "events/support/secret_keyring.hpp"

#include <algorithm>

namespace waybill {

Keyring::Keyring(const std::vector<std::string>& secrets) {
  for (const std::string& secret : secrets) {
    if (secret.empty() || std::ranges::contains(secrets_, secret)) continue;
    const auto derive = [&](const char* purpose) { return fast_hash(as_bytes(sha256(purpose + secret))); };
    secrets_.push_back(secret);
    fingerprints_.push_back(static_cast<std::uint32_t>(derive("mark ")));
    token_keys_.push_back(derive("attempt tokens "));
  }
}

std::vector<SecretBox> Keyring::make_boxes(std::string_view purpose) const {
  std::vector<SecretBox> boxes;
  boxes.reserve(secrets_.size());
  for (const std::string& secret : secrets_) boxes.emplace_back(secret, purpose);
  return boxes;
}

std::size_t Keyring::find_shared_secret(const std::vector<SecretFingerprints>& nodes) const {
  for (std::size_t index = 0; index < fingerprints_.size(); ++index) {
    const auto has_secret = [&](const auto& node) {
      return std::ranges::contains(node, fingerprints_[index]);
    };
    if (std::ranges::all_of(nodes, has_secret)) return index;
  }
  return 0;
}

}  // namespace waybill
