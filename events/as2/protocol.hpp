// The HTTP headers of AS2 (RFC 4130, 6 and 7.3).
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "events/as2/digests.hpp"
#include "events/as2/mime_headers.hpp"
#include "events/commit/ids.hpp"

namespace waybill::as2 {

inline constexpr std::size_t id_bytes_max = 128;
inline constexpr std::size_t message_id_bytes_max = 998;

/// Whether `id` can be a value of AS2-From or AS2-To.
bool is_valid_id(std::string_view id);
/// Whether the AS2 transport sets this header, so that a delivery cannot.
bool is_protocol_header(std::string_view name);

/// With its angle brackets. The same for every attempt of `task`.
std::string make_message_id(TaskId task, std::string_view local_id);
/// Nothing unless `make_message_id` made it.
std::optional<TaskId> parse_message_id(std::string_view message_id);
/// Without whitespace and angle brackets, which some products omit.
std::string_view get_bare_message_id(std::string_view message_id);

/// The headers that both messages and MDNs have.
MimeHeaders make_routing_headers(std::string_view from_id, std::string_view to_id, std::string message_id,
                                 Timestamp now);
/// The headers that ask for the MDN of `settings`.
MimeHeaders make_mdn_request_headers(const schema::As2T& settings);

/// The MDN that a message asks for.
struct MdnRequest {
  static MdnRequest parse(const MimeHeaders& headers);

  bool is_requested = false;
  bool is_signed = false;
  /// The first supported one that the sender lists, and the sender's name for it.
  std::optional<DigestAlgorithm> digest;
  std::string digest_name;
  /// Empty for a synchronous MDN.
  std::string url;
};

}  // namespace waybill::as2
