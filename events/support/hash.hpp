// The two hashes that waybill stores.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace waybill {

/// XXH3-64: for checksums and routing.
std::uint64_t fast_hash(std::string_view bytes, std::uint64_t seed = 0);

using Sha256 = std::array<std::uint8_t, 32>;
Sha256 sha256(std::string_view bytes);

/// SHA-256 of bytes that arrive in chunks.
class Sha256Stream {
 public:
  Sha256Stream();
  void add(std::string_view chunk);
  Sha256 finish();

 private:
  /// OpenSSL's SHA256_CTX.
  std::array<std::uint32_t, 28> context_;
};

std::string to_hex(const Sha256& hash);

template <class Plain>
std::string_view as_bytes(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace waybill
