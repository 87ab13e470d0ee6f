// The error for an AS2 message or MDN that cannot be accepted.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace waybill::as2 {

/// The disposition modifiers of RFC 4130, 7.5.3, and of RFC 5402.
namespace modifier {
inline constexpr std::string_view authentication_failed = "authentication-failed";
inline constexpr std::string_view decompression_failed = "decompression-failed";
inline constexpr std::string_view decryption_failed = "decryption-failed";
inline constexpr std::string_view insufficient_security = "insufficient-message-security";
inline constexpr std::string_view integrity_check_failed = "integrity-check-failed";
inline constexpr std::string_view processing_error = "unexpected-processing-error";
}  // namespace modifier

/// `what()` is sent to the partner.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& detail, std::string_view error_modifier = modifier::processing_error)
      : std::runtime_error(detail), disposition_modifier(error_modifier) {}

  std::string_view disposition_modifier;
};

}  // namespace waybill::as2
