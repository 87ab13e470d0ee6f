// The layout of a bundle's proof. docs/export.md describes it. Integers are little-endian.
//
//   ProofHeader | record... | SHA-256 of all earlier bytes
//
// There is a record for each commit, from the first that has a proven frame to the head. It is a size of 4
// bytes, and then a partial copy of the commit, its digest, or for format 1 its hash and its digest.
#pragma once

#include <array>
#include <string_view>

#include "events/support/hash.hpp"

namespace waybill::bundle {

inline constexpr std::string_view proof_file_name = "proof.bin";
/// Also the version of the readable files, which `verify` must derive byte for byte.
inline constexpr std::uint32_t bundle_format = 1;
inline constexpr std::array proof_magic{'W', 'B', 'P', 'F'};

struct ProofHeader {
  std::array<char, 4> magic = proof_magic;
  std::uint32_t format = bundle_format;
  /// Of the format 1 commits before the first record, if that record has format 1.
  Sha256 format_1_digest{};
};

struct Format1Record {
  Sha256 hash, digest;
};

}  // namespace waybill::bundle
