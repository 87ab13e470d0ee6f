// Computes the digests of a stream, for its signature and its MIC.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/types.h>

#include "schemas/entity_generated.h"

namespace waybill::as2 {

using DigestAlgorithm = schema::As2Digest;

/// As in `micalg`.
std::string_view get_digest_name(DigestAlgorithm algorithm);
/// Accepts the spellings that products use, such as sha256, SHA-256 and rsa-sha1.
std::optional<DigestAlgorithm> parse_digest_name(std::string_view name);
const EVP_MD* get_openssl_digest(DigestAlgorithm algorithm);

class Digests {
 public:
  /// Ignores a repeated algorithm.
  explicit Digests(const std::vector<DigestAlgorithm>& algorithms);

  void add(std::string_view bytes);
  const std::vector<DigestAlgorithm>& algorithms() const { return algorithms_; }
  /// Of the bytes so far. `algorithm` must be in `algorithms()`.
  std::string get_base64(DigestAlgorithm algorithm) const;
  /// The form in which OpenSSL's CMS takes the digests of detached content.
  BIO* get_chain() const { return chain_.get(); }

 private:
  std::vector<DigestAlgorithm> algorithms_;
  std::unique_ptr<BIO, void (*)(BIO*)> chain_;
};

}  // namespace waybill::as2
