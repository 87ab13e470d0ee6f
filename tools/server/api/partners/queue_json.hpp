// Writes a delivery queue as the API's JSON.
#pragma once

#include "events/entity/entity.hpp"
#include "events/support/json/writer.hpp"

namespace waybill::api {

void write_queue(JsonWriter& out, const Entity& queue);

}  // namespace waybill::api
