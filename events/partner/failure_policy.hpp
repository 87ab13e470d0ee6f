// What follows from each cause of a failed delivery attempt, for the task and for its partner.
#pragma once

#include "schemas/event_generated.h"

namespace waybill {

using schema::FailureCause;

enum class RetryUse {
  /// Uses one of the task's retries, unless the partner's breaker exempts it.
  counted,
  /// Is repeated without using a retry.
  exempt,
  /// Is not repeated: the task is FAILED.
  forbidden,
};

enum class PartnerEffect {
  /// The partner is serving requests, which resets its breaker.
  available,
  /// The breaker counts it, and a Retry-After pauses the partner.
  outage,
  /// No attempt starts until the Retry-After has passed.
  pause,
  /// The partner is held until an operator releases it.
  hold,
  none,
};

struct FailurePolicy {
  RetryUse retry;
  PartnerEffect partner;
};

FailurePolicy get_failure_policy(FailureCause cause);

/// A drain makes one attempt for each task, and does not count those that failed for these causes.
constexpr bool is_repeated_in_drain(FailureCause cause) {
  return cause == FailureCause::stale_session || cause == FailureCause::throttled;
}

/// The cause that counts, given the one reported. A repeat on a new session cannot be stale, so the exemption
/// never repeats a document without end.
constexpr FailureCause get_effective_cause(FailureCause reported, bool follows_stale_session) {
  return reported == FailureCause::stale_session && follows_stale_session ? FailureCause::unavailable
                                                                          : reported;
}

}  // namespace waybill
