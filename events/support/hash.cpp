#include "events/support/hash.hpp"

#include <absl/strings/escaping.h>
#include <openssl/sha.h>
#include <xxhash.h>

namespace waybill {

std::uint64_t fast_hash(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

Sha256 sha256(std::string_view bytes) {
  Sha256Stream stream;
  stream.add(bytes);
  return stream.finish();
}

// Each frame is hashed separately, and OpenSSL's newer EVP interface allocates memory for every hash.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

Sha256Stream::Sha256Stream() {
  static_assert(sizeof context_ == sizeof(SHA256_CTX));
  SHA256_Init(reinterpret_cast<SHA256_CTX*>(context_.data()));
}

void Sha256Stream::add(std::string_view chunk) {
  SHA256_Update(reinterpret_cast<SHA256_CTX*>(context_.data()), chunk.data(), chunk.size());
}

Sha256 Sha256Stream::finish() {
  Sha256 hash;
  SHA256_Final(hash.data(), reinterpret_cast<SHA256_CTX*>(context_.data()));
  return hash;
}

#pragma GCC diagnostic pop

std::string to_hex(const Sha256& hash) {
  return absl::BytesToHexString({as_bytes(hash).data(), hash.size()});
}

}  // namespace waybill
