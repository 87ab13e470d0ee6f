// Converts a partner's `as2` from and to the API's JSON.
#pragma once

#include "actors/executors/delivery/credentials.hpp"
#include "events/entity/entity.hpp"
#include "events/support/json/value.hpp"
#include "events/support/json/writer.hpp"

namespace waybill::api {

/// Sets the `as2` of a partner that has its domain, name and url, and encrypts any key.
void read_as2_settings(json::Value object, const delivery::CredentialVault& vault, Entity& partner);
/// Writes null for a null `settings`.
void write_as2_settings(JsonWriter& out, const schema::As2T* settings);

}  // namespace waybill::api
