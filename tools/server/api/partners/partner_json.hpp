// Converts partners from and to the API's JSON.
#pragma once

#include <map>
#include <string>

#include "actors/executors/delivery/partner_url.hpp"
#include "events/entity/entity.hpp"
#include "events/support/json/value.hpp"
#include "events/support/json/writer.hpp"

namespace waybill {
struct EngineSettings;
}

namespace waybill::api {

/// The fields of a PUT.
inline constexpr std::string_view partner_fields[] = {
    "url",    "retry",   "rate",          "concurrency",   "ordered", "queue",  "timeout_ms",
    "window", "breaker", "host_key",      "file_name",     "upload",  "secret", "auth",
    "tls",    "headers", "subscriptions", "allowed_types", "as2",     "poll",   "acknowledgement"};

/// Fills in the settings of a partner that has its domain and name. These throw a RequestError that names the
/// field, and never repeats a credential.
void read_partner(json::Value body, const EngineSettings& engine_settings, Entity& partner);
/// The step of `read_partner` that encrypts the credentials in `body`.
void read_partner_credentials(json::Value body, const delivery::PartnerUrl& url,
                              const EngineSettings& engine_settings, Entity& partner);
/// A SettingsAdjuster. Adds the stored `headers` and `tls` if `patch` changes some of their members.
void adjust_partner_settings(const EngineSettings& engine_settings, const Entity& stored, json::Value patch,
                             std::map<std::string, std::string, std::less<>>& settings);
/// Strips the byte-order mark and the CRs that an editor may have added, which libssh does not skip.
std::string read_pem_text(json::Value value);
/// Rejects a literal IP address that the address policy forbids.
delivery::PartnerUrl read_partner_url(json::Value url, const EngineSettings& engine_settings);

/// Lists which credentials are set, without their values. Omits a pause that ended before `now`.
void write_partner(JsonWriter& out, const Entity& partner, Timestamp now = system_clock().now());
/// Both write some members of that object.
void write_partner_settings(JsonWriter& out, const schema::PartnerT& settings);
void write_partner_state(JsonWriter& out, const EntityState& state, Timestamp now);

}  // namespace waybill::api
