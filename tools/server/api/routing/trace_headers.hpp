// Reads a request's trace context.
#pragma once

#include "events/task/trace_context.hpp"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

/// A request's `traceparent` and `tracestate` headers, which are looked up once for all of its tasks.
class TraceHeaders {
 public:
  explicit TraceHeaders(const Call& call)
      : traceparent_(call.exchange().get_header("traceparent")),
        tracestate_(call.exchange().get_header("tracestate")) {}

  /// Does nothing if `spec` has a trace context, or if the headers are invalid.
  void copy_to(schema::TaskSpecT& spec) const {
    if (spec.traceparent.empty()) set_trace_context(spec, traceparent_, tracestate_);
  }

 private:
  std::string_view traceparent_, tracestate_;
};

}  // namespace waybill::api
