// Serializes events. The generated packer calls the builder for every field, and most of an event's are
// unset.
#pragma once

#include <string_view>

#include "schemas/event_generated.h"

namespace waybill {

/// Reads back as the result of `pack` does. Valid until the builder's next use.
std::string_view pack_event(flatbuffers::FlatBufferBuilder& builder, const schema::EventT& event);

}  // namespace waybill
