// Content-Transfer-Encoding (RFC 2045, 6).
#pragma once

#include <string>

#include "events/as2/mime_reader.hpp"

namespace waybill::as2 {

/// Returns a sink that decodes the body of the entity with `headers`, and passes it to `next`.
SinkPtr make_transfer_decoder(const MimeHeaders& headers, SinkPtr next);
/// The same for a CMS structure. Some products declare Base64 and send binary, so the first byte decides.
SinkPtr make_cms_transfer_decoder(SinkPtr next);

std::string decode_body(const MimeEntity& entity);
std::string decode_cms_body(const MimeEntity& entity);

/// Each line ends in CRLF.
std::string encode_base64_lines(std::string_view bytes);

}  // namespace waybill::as2
