// Encrypts and authenticates small messages under the installation's secret.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "events/support/hash.hpp"

namespace waybill {

/// AES-256-GCM. Any thread may use it.
class SecretBox {
 public:
  /// Each `purpose` has its own key, so a box sealed for one purpose cannot be opened for another.
  SecretBox(std::string_view secret, std::string_view purpose);

  /// A random nonce, the encrypted bytes and a tag. `context` is not stored: `open` must be given the same.
  std::string seal(std::string_view plain, std::string_view context = {}) const;
  /// Nothing if the box was changed, or was sealed under another secret, purpose or context.
  std::optional<std::string> open(std::string_view box, std::string_view context = {}) const;

 private:
  Sha256 key_{};
};

}  // namespace waybill
