// W3C Trace Context: https://www.w3.org/TR/trace-context/
#pragma once

#include <string_view>

#include "schemas/event_generated.h"

namespace waybill {

/// Accepts versions above 00 too, as the standard requires.
bool is_valid_traceparent(std::string_view traceparent);

/// Sets the trace context of `spec` from the values of the two headers. An invalid `traceparent` changes
/// nothing, and an invalid `tracestate` is dropped. The stored values are safe in an HTTP header.
void set_trace_context(schema::TaskSpecT& spec, std::string_view traceparent, std::string_view tracestate);

/// Does nothing if `spec` has a trace context. `source` is any object with the same two fields.
template <class Source>
void inherit_trace_context(schema::TaskSpecT& spec, const Source& source) {
  if (!spec.traceparent.empty()) return;
  spec.traceparent = source.traceparent;
  spec.tracestate = source.tracestate;
}

}  // namespace waybill
