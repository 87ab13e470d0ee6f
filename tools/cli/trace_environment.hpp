// Continues the trace of the process that runs the command.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "events/task/trace_context.hpp"

namespace waybill::cli {

/// Returns the request headers for the variables TRACEPARENT and TRACESTATE. Invalid values are ignored.
inline std::vector<std::string> read_trace_headers() {
  const char* traceparent = std::getenv("TRACEPARENT");
  const char* tracestate = std::getenv("TRACESTATE");
  schema::TaskSpecT spec;
  set_trace_context(spec, traceparent ? traceparent : "", tracestate ? tracestate : "");
  std::vector<std::string> headers;
  if (!spec.traceparent.empty()) headers.push_back("traceparent: " + spec.traceparent);
  if (!spec.tracestate.empty()) headers.push_back("tracestate: " + spec.tracestate);
  return headers;
}

}  // namespace waybill::cli
