// The entries of a workflow's history, as the API shows them.
#pragma once

#include "events/support/json/writer.hpp"
#include "schemas/request_generated.h"

namespace waybill {

/// The fields that hold a user's JSON, for a parser's `opaque`.
inline constexpr std::string_view workflow_payload_fields[] = {"input", "output", "value", "payload"};

/// One object. It omits `seq`, `at` and `type` if the entry is not stored yet, as in a report.
void write_entry(JsonWriter& json, const schema::WorkflowEntryT& entry);

/// The members `cursor`, `now`, `entries` and `more`, into an open object.
void write_page_members(JsonWriter& json, const schema::WorkflowPageT& page);
/// One object: the `workflow` of a claimed attempt.
void write_claimed_page(JsonWriter& json, const schema::WorkflowPageT& page);

/// `{"checkpoints":[…],"signals":[…],"next":…}`.
void write_checkpoint_page(JsonWriter& json, const schema::WorkflowPageT& page);

}  // namespace waybill
