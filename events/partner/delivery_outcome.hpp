// What the end of a delivery attempt does to its partner, as failure_policy.hpp prescribes.
#pragma once

#include <vector>

#include "events/partner/breaker.hpp"
#include "events/partner/failure_policy.hpp"

namespace waybill {

/// A success has the cause `document`: the partner has answered.
struct DeliveryOutcome {
  FailureCause cause = FailureCause::document;
  TaskId task = 0;
  Millis retry_after_ms = 0;
  /// False if the partner's url changed during the attempt. The old url's answer must not stop the new one.
  bool is_current_url = true;
  Timestamp now = 0;
  /// As in BreakerInput.
  Position journal_end = 0, previous_outcome = 0;
};

struct DeliveryDecision {
  BreakerDecision breaker;
  /// A pause or a hold that the partner has asked for.
  std::optional<PartnerCommand> command;
};

DeliveryDecision decide_delivery_outcome(const Entity& partner, const BreakerState& breaker,
                                         const DeliveryOutcome& outcome);

}  // namespace waybill
