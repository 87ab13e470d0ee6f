// The JSON of a task's member `acknowledgement`.
#pragma once

#include "events/edi/tracking.hpp"
#include "events/support/json/writer.hpp"

namespace waybill::edi {

/// `tracking` is null if the task's envelopes have not been read, or are erased.
void write_tracking(JsonWriter& out, AcknowledgementStatus status, const Tracking* tracking);

}  // namespace waybill::edi
