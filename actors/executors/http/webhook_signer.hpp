// Signs a message as Standard Webhooks does: HMAC-SHA256 of `id.timestamp.body`.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/types.h>

#include "actors/executors/delivery/credentials.hpp"

namespace waybill::delivery {

/// Decodes `whsec_BASE64`. The prefix is optional.
std::optional<std::string> decode_webhook_secret(std::string_view secret);

/// Signs a message with each of the keys. Reusable for successive messages.
class WebhookSigner {
 public:
  explicit WebhookSigner(const Credential& keys);

  bool has_keys() const { return !macs_.empty(); }
  void begin(std::string_view id, std::string_view timestamp);
  void add(std::string_view chunk);
  /// Appends ` v1,SIGNATURE` for each key.
  void finish(std::string& header);

 private:
  std::vector<std::unique_ptr<EVP_MAC_CTX, void (*)(EVP_MAC_CTX*)>> macs_;
};

}  // namespace waybill::delivery
