// Validates an ID token, as OpenID Connect Core 1.0, section 3.1.3.7, requires.
#pragma once

#include <string>
#include <string_view>

#include "events/support/json/value.hpp"

namespace waybill::api {

struct IdTokenExpectation {
  std::string_view issuer, client_id, nonce;
  Timestamp now = 0;
};

/// Returns the claims of `token` as JSON. `key_set` is the provider's JWK Set. Throws a RequestError that
/// names the check that failed.
std::string verify_id_token(const std::string& token, json::Value key_set,
                            const IdTokenExpectation& expected);

}  // namespace waybill::api
