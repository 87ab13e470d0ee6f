// Writes the MDN for a partner's message (RFC 4130, 7.4).
#pragma once

#include <string>
#include <string_view>

#include "events/as2/error.hpp"
#include "events/as2/mime_reader.hpp"
#include "events/as2/profile.hpp"

namespace waybill::as2 {

/// Both take the message's HTTP headers, and return the MDN with its own. It is signed if the message asks
/// for that and `profile`, which may be null, has a key.
MimeEntity make_success_mdn(const MimeHeaders& message_headers, const Profile* profile,
                            const std::string& mic, Timestamp now);
MimeEntity make_error_mdn(const MimeHeaders& message_headers, const Profile* profile, const Error& error,
                          Timestamp now);

}  // namespace waybill::as2
