// Reads an MDN (RFC 4130, 7.4), and decides what it means for a delivery.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "events/as2/mime_reader.hpp"
#include "events/as2/profile.hpp"
#include "schemas/commit_generated.h"

namespace waybill::as2 {

inline constexpr std::size_t mdn_bytes_max = 128 << 10;

struct Mdn {
  /// Returns nothing if `entity` is not an MDN. Throws an Error if it is a malformed one.
  static std::optional<Mdn> parse(const MimeEntity& entity);

  /// Returns why the signature is missing or wrong, or an empty string.
  std::string find_signature_error(const Certificates& trusted) const;

  /// The values of the report's fields. `mic` is empty if there is none.
  std::string original_message_id, disposition, mic;
  /// The part for people.
  std::string text;
  /// Of the multipart/signed entity. Empty if the MDN is unsigned.
  MimeHeaders signed_headers;
  std::string signed_part, signature_part;
};

struct MdnVerdict {
  /// Unset if the delivery is DONE.
  std::optional<schema::FailureCause> failure;
  std::string message;
  /// JSON text.
  std::string output;
};

/// `signature_error` is that of `find_signature_error`, if `expected` requires a signature.
MdnVerdict evaluate_mdn(const Mdn& mdn, const schema::ExpectedMdnT& expected,
                        const std::string& signature_error = {});

}  // namespace waybill::as2
