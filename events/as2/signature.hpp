// The detached CMS signature of a multipart/signed entity (RFC 8551, 3.5.3).
#pragma once

#include <string>
#include <string_view>

#include "events/as2/digests.hpp"
#include "events/as2/mime_headers.hpp"
#include "events/as2/profile.hpp"

namespace waybill::as2 {

/// A multipart/signed entity has `headers`, and its body is `prefix`, the signed entity and `suffix`.
struct SignedFrame {
  MimeHeaders headers;
  std::string prefix, suffix;
};

/// `digests` are those of the entity to sign, and include `algorithm`.
SignedFrame sign_entity(const Digests& digests, DigestAlgorithm algorithm, const Certificate& signer);

/// Returns the digests to compute of the first part of the multipart/signed entity with `headers`.
Digests start_signed_digests(const MimeHeaders& headers);

struct VerifiedSignature {
  DigestAlgorithm algorithm;
  /// An element of `trusted`.
  const Certificate* signer;
};

/// `signature_part` is the second part, with its headers. Throws an Error unless the key of a certificate in
/// `trusted` signed the content that has `digests`. The certificates in the signature are ignored.
VerifiedSignature verify_signature(const Digests& digests, std::string_view signature_part,
                                   const Certificates& trusted);

/// Random, so that no content has it.
std::string generate_boundary();

}  // namespace waybill::as2
