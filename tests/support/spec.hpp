// A task spec that supports designated initializers, unlike the generated TaskSpecT.
#pragma once

#include "events/task/retry.hpp"

namespace waybill::test {

/// The fields that tests set, in the schema's order.
struct Spec {
  std::string service, partner;
  std::optional<Retry> retry;
  flatbuffers::Optional<std::int64_t> run_at, delay_ms;
  Millis timeout_ms = 0;
  std::string idempotency_key, mediation_key, parent;
  std::vector<std::string> after;
  schema::Kind kind = schema::Kind::unset;
  flatbuffers::Optional<std::int64_t> items;
  bool long_running = false;
  schema::Interruption interruption = schema::Interruption::unset;
  schema::OnAbort on_abort = schema::OnAbort::unset;

  operator schema::TaskSpecT() const {
    schema::TaskSpecT spec;
    spec.service = service;
    spec.partner = partner;
    if (retry) spec.retry = std::make_unique<Retry>(*retry);
    spec.run_at = run_at;
    spec.delay_ms = delay_ms;
    spec.timeout_ms = timeout_ms;
    spec.idempotency_key = idempotency_key;
    spec.mediation_key = mediation_key;
    spec.parent = parent;
    spec.after = after;
    spec.kind = kind;
    spec.items = items;
    spec.long_running = long_running;
    spec.interruption = interruption;
    spec.on_abort = on_abort;
    return spec;
  }
};

}  // namespace waybill::test
