#include "events/partner/delivery_outcome.hpp"

#include <fmt/format.h>

namespace waybill {

DeliveryDecision decide_delivery_outcome(const Entity& partner, const BreakerState& breaker,
                                         const DeliveryOutcome& outcome) {
  using enum PartnerEffect;
  const PartnerEffect effect = get_failure_policy(outcome.cause).partner;
  DeliveryDecision decision{{breaker}};
  if (effect == available || effect == outage) {
    decision.breaker = decide_breaker(
        partner, breaker,
        {effect == outage, outcome.now, outcome.journal_end, outcome.previous_outcome, outcome.task});
  }
  if (!outcome.is_current_url) return decision;

  const EntityState& state = *partner.runtime_state;
  if ((effect == pause || effect == outage) && outcome.retry_after_ms > 0) {
    decision.command = partner_command::Pause{outcome.retry_after_ms};
  } else if (effect == hold && (!state.held || state.held_by_breaker)) {
    decision.command = partner_command::Hold{fmt::format(
        "its url is gone (HTTP 410 in task {}); set a new url, and release it", format_id(outcome.task))};
  }
  return decision;
}

}  // namespace waybill
