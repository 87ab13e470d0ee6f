// An event as the API, `waybill replay` and JSON topics show it.
#pragma once

#include <span>
#include <string>

#include "events/support/json/writer.hpp"
#include "schemas/event_generated.h"

namespace waybill {

/// One object. Its fields are an allow-list, which excludes journal positions.
void write_event(JsonWriter& json, const schema::Event& event);
std::string event_json(const schema::Event& event);
/// `{"events":[…]}`, of the buffers that `read_history` gives.
void write_history(JsonWriter& json, std::span<const std::string> events);

}  // namespace waybill
