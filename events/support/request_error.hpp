// The error for a request that cannot be carried out.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace waybill {

/// Nodes of every version exchange these numbers, so they never change.
enum class ErrorKind : std::uint16_t {
  invalid_request = 400,
  unauthenticated = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  conflict = 409,
  gone = 410,
  precondition_failed = 412,
  too_large = 413,
  unsupported_media_type = 415,
  misdirected = 421,
  overloaded = 429,
  headers_too_large = 431,
  internal = 500,
  unavailable = 503,
};

/// Whether the request itself is not at fault, and may have been stored.
constexpr bool is_server_error(ErrorKind kind) { return kind >= ErrorKind::internal; }

/// Thrown before anything has changed. `what()` names the field and the fix.
class RequestError : public std::runtime_error {
 public:
  RequestError(ErrorKind error_kind, std::string error_code, const std::string& detail,
               std::string invalid_field = {})
      : std::runtime_error(detail),
        kind(error_kind),
        code(std::move(error_code)),
        field(std::move(invalid_field)) {}

  /// Returns the same error for a value that is nested at `path_prefix`, such as `tasks[3].`.
  RequestError add_path_prefix(const std::string& path_prefix) const {
    return {kind, code, path_prefix + what(), field.empty() ? "" : path_prefix + field};
  }

  ErrorKind kind;
  /// Stable, for programs.
  std::string code;
  /// The JSON path or the query parameter that caused the error, if a single one did.
  std::string field;
};

inline RequestError make_invalid_request(const std::string& detail) {
  return {ErrorKind::invalid_request, "bad_input", detail};
}
/// The detail is `field`, a space and `rule`, such as "must not be empty".
inline RequestError make_invalid_field(std::string_view field, std::string_view rule) {
  return {ErrorKind::invalid_request, "bad_input", std::string(field).append(" ").append(rule),
          std::string(field)};
}
inline RequestError make_not_found(const std::string& detail) {
  return {ErrorKind::not_found, "not_found", detail};
}
inline RequestError make_too_large(const std::string& detail, std::string field = {}) {
  return {ErrorKind::too_large, "too_large", detail, std::move(field)};
}

}  // namespace waybill
