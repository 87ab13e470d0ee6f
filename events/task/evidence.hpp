// The stored record of a delivery attempt: where it went, what was sent, and what came back.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace waybill {

/// The payload at an event's `evidence_at`, in which credentials are already hidden. That of an Attempted has
/// only `url`, and is stored before anything is sent. That of an outcome has `url` if it is more specific.
struct Evidence {
  std::string_view url = {};
  /// The HTTP status, FTP reply code or SFTP status.
  std::optional<std::int64_t> status_code = {};
  /// `Name:value` lines. Empty if no request was sent, or no response arrived.
  std::string_view request_headers = {};
  std::string_view response_headers = {};
};

/// The fields in order, separated by NUL. Only `response_headers` may contain one.
std::string encode_evidence(const Evidence& evidence);
/// The result points into `bytes`. Missing fields are empty, so a URL alone and an erased payload are valid.
Evidence decode_evidence(std::string_view bytes);

}  // namespace waybill
