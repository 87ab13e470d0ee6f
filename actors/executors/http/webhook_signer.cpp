#include "actors/executors/http/webhook_signer.hpp"

#include <stdexcept>

#include <absl/strings/escaping.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>

namespace waybill::delivery {
namespace {

void check_hmac_result(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL could not sign the document");
}

}  // namespace

std::optional<std::string> decode_webhook_secret(std::string_view secret) {
  constexpr std::string_view prefix = "whsec_";
  if (secret.starts_with(prefix)) secret.remove_prefix(prefix.size());
  std::string key;
  if (!absl::Base64Unescape({secret.data(), secret.size()}, &key) || key.empty()) return std::nullopt;
  return key;
}

WebhookSigner::WebhookSigner(const Credential& keys) {
  static EVP_MAC* const hmac = EVP_MAC_fetch(nullptr, "HMAC", nullptr);
  char digest[] = "SHA256";
  const OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
                                   OSSL_PARAM_construct_end()};
  for (const auto& [name, key] : keys) {
    EVP_MAC_CTX* const mac = macs_.emplace_back(EVP_MAC_CTX_new(hmac), EVP_MAC_CTX_free).get();
    check_hmac_result(
        mac && EVP_MAC_init(mac, reinterpret_cast<const unsigned char*>(key.data()), key.size(), parameters));
  }
}

void WebhookSigner::begin(std::string_view id, std::string_view timestamp) {
  for (const auto& mac : macs_) check_hmac_result(EVP_MAC_init(mac.get(), nullptr, 0, nullptr));
  for (const std::string_view chunk : {id, {"."}, timestamp, {"."}}) add(chunk);
}

void WebhookSigner::add(std::string_view chunk) {
  for (const auto& mac : macs_) {
    check_hmac_result(
        EVP_MAC_update(mac.get(), reinterpret_cast<const unsigned char*>(chunk.data()), chunk.size()));
  }
}

void WebhookSigner::finish(std::string& header) {
  for (const auto& mac : macs_) {
    Sha256 signature;
    std::size_t size = 0;
    check_hmac_result(EVP_MAC_final(mac.get(), signature.data(), &size, signature.size()));
    header += " v1,";
    header += absl::Base64Escape({as_bytes(signature).data(), size});
  }
}

}  // namespace waybill::delivery
