// The job that posts an asynchronous MDN. It is not a delivery, because a partner's hold, queue or order must
// not delay it: the partner may itself be waiting for it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "events/as2/mime_reader.hpp"
#include "schemas/request_generated.h"

namespace waybill::as2 {

/// The shard dispatches this service's jobs itself.
inline constexpr std::string_view mdn_service = "waybill.mdn";

schema::SubmissionT make_mdn_job(std::string_view partner, std::string_view url, const MimeEntity& mdn);

/// Makes the attempt of such a job one that the HTTP transport can run. Returns the URL.
std::string convert_to_delivery(schema::AttemptT& attempt);

/// The settings for posting to `url`. The sender chose that, so they have the credentials of `partner`, which
/// may be null, only if its own url is on the same server.
std::shared_ptr<const schema::PartnerT> make_mdn_destination(std::string url,
                                                             const schema::PartnerT* partner);

}  // namespace waybill::as2
