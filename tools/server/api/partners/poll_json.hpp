// Reads a partner's `poll` from the API's JSON.
#pragma once

#include "actors/executors/delivery/partner_url.hpp"
#include "events/support/json/value.hpp"
#include "schemas/entity_generated.h"

namespace waybill {
struct EngineSettings;
}

namespace waybill::api {

/// Sets `settings.poll`, after `settings.url`. Returns the URL of the polled directory.
delivery::PartnerUrl read_poll(json::Value object, const EngineSettings& engine_settings,
                               schema::PartnerT& settings);

}  // namespace waybill::api
