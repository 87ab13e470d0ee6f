// The `claim` of POST /v1/reports, which shares its fields and its response with POST /v1/claims.
#pragma once

#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

/// Throws unless `object` is a claim that has a `claim_id` and does not wait.
schema::ClaimT read_next_claim(json::Value object);
/// Gives `call` the domain that POST /v1/claims would use. Throws unless the caller may claim there.
void select_claim_domain(Call& call);
/// Writes the member `attempts` or `claim_error`.
void write_next_claim_result(JsonWriter& out, const CallPtr& call, const Reply& claim_reply);

}  // namespace waybill::api
