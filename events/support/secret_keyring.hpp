// A node's secrets: the current one and, during a rotation, the previous one.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "events/support/secret_box.hpp"

namespace waybill {

using SecretFingerprints = std::vector<std::uint32_t>;

/// The active secret encrypts, and all secrets decrypt. Thread-safe.
class Keyring {
 public:
  /// `secrets` are in order of preference, and the first is active. Empty and repeated ones are ignored.
  explicit Keyring(const std::vector<std::string>& secrets);

  // These three have one element for each secret, in the same order.
  /// Hashes that identify the secrets to other nodes and to the operator.
  const SecretFingerprints& fingerprints() const { return fingerprints_; }
  /// For `compute_attempt_token`.
  std::span<const std::uint64_t> token_keys() const { return token_keys_; }
  std::vector<SecretBox> make_boxes(std::string_view purpose) const;

  /// Returns the index of the first secret that each of `nodes` has, or 0 if there is none.
  std::size_t find_shared_secret(const std::vector<SecretFingerprints>& nodes) const;
  std::size_t active_index() const { return active_index_; }
  void set_active_index(std::size_t index) { active_index_ = index; }

 private:
  std::vector<std::string> secrets_;
  SecretFingerprints fingerprints_;
  std::vector<std::uint64_t> token_keys_;
  std::atomic<std::size_t> active_index_ = 0;
};

}  // namespace waybill
