#include "events/partner/breaker.hpp"

#include <fmt/format.h>

namespace waybill {

BreakerDecision decide_breaker(const Entity& partner, const BreakerState& state, const BreakerInput& input) {
  BreakerDecision decision{state};
  const schema::BreakerT* settings = partner.partner->breaker.get();
  if (!settings) return decision;

  bool is_open = partner.runtime_state->held_by_breaker;
  if (!input.is_outage) {
    decision.state.outage_count = 0;
    decision.state.last_answer_position = input.journal_end;
    if (is_open) decision.command = partner_command::Release{"the partner is available again"};
    return decision;
  }

  decision.state.next_probe_at = add_saturating(input.now, settings->probe_ms);
  const std::uint32_t outage_count = ++decision.state.outage_count;
  if (outage_count >= settings->failures && !partner.runtime_state->held) {
    decision.command =
        partner_command::Hold{.reason = fmt::format("{} consecutive attempts failed, the last in task {}",
                                                    outage_count, format_id(input.task)),
                              .by_breaker = true};
    is_open = true;
  }
  // A document is at fault only if it fails again after the partner has answered another.
  const bool is_document_at_fault =
      input.previous_outcome && state.last_answer_position > input.previous_outcome;
  decision.is_retry_exempt = is_open || !is_document_at_fault;
  decision.needs_backoff = decision.is_retry_exempt && !is_open;
  return decision;
}

bool can_probe_in_drain(const Entity& partner, const BreakerState& state) {
  const schema::BreakerT* settings = partner.partner->breaker.get();
  return settings && partner.runtime_state->held_by_breaker && state.outage_count < settings->failures;
}

}  // namespace waybill
