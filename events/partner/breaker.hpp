// The circuit breaker's rule: hold a partner during an outage, and release it when it answers again.
#pragma once

#include <optional>

#include "events/entity/entity.hpp"
#include "events/partner/commands.hpp"

namespace waybill {

/// Kept in memory only. The hold itself is stored, so after a restart an open breaker probes at once.
struct BreakerState {
  /// Consecutive outages.
  std::uint32_t outage_count = 0;
  Timestamp next_probe_at = 0;
  /// The journal's end when the partner last gave an answer that was no outage.
  Position last_answer_position = 0;
};

/// The end of one attempt.
struct BreakerInput {
  bool is_outage = false;
  Timestamp now = 0;
  Position journal_end = 0;
  /// The task's previous outcome, or 0 if this is its first.
  Position previous_outcome = 0;
  /// The hold's reason names the task. It must not quote the task's message, which an erasure would not
  /// reach.
  TaskId task = 0;
};

struct BreakerDecision {
  BreakerState state;
  /// A hold or a release.
  std::optional<PartnerCommand> command;
  /// The failure uses none of the task's retries.
  bool is_retry_exempt = false;
  /// The task has its normal retry wait although it is exempt.
  bool needs_backoff = false;
};

/// Changes nothing for a partner without a breaker.
BreakerDecision decide_breaker(const Entity& partner, const BreakerState& state, const BreakerInput& input);

/// A drain probes an open breaker without the `probe_ms` delay, and skips the partner after `failures`
/// outages. Otherwise the drain would last `probe_ms` for each queued task.
bool can_probe_in_drain(const Entity& partner, const BreakerState& state);

}  // namespace waybill
