// A sliding window of starts. Each start occupies a slot until its own expiry time.
#pragma once

#include <iterator>

#include <absl/container/btree_set.h>

#include "events/support/time.hpp"
#include "schemas/entity_generated.h"

namespace waybill {

class RateWindow {
 public:
  /// The limit must hold at the receiver, which gets an attempt some time after it is recorded. So a slot's
  /// period starts at the attempt's end, or this long after its start if that is sooner.
  static constexpr Millis arrival_ms = 250;

  static Timestamp get_slot_end(const schema::RateT& rate, Timestamp start) {
    return add_saturating(start + arrival_ms, rate.per_ms);
  }

  /// When the next start is allowed: `now`, or later.
  Timestamp get_next_start(const schema::RateT& rate, Timestamp now) {
    while (!slots_.empty() && *slots_.begin() < now) slots_.erase(slots_.begin());
    // After the clock has stepped back, or the period was shortened.
    while (!slots_.empty() && *slots_.rbegin() > get_slot_end(rate, now))
      shorten_slot(*slots_.rbegin(), get_slot_end(rate, now));
    return slots_.size() < rate.limit ? now : *slots_.begin() + 1;
  }

  void add_slot(Timestamp until) { slots_.insert(until); }

  void shorten_slot(Timestamp until, Timestamp earlier) {
    const auto slot = slots_.find(until);
    if (earlier >= until || slot == slots_.end()) return;
    slots_.erase(slot);
    slots_.insert(earlier);
  }

  bool empty() const { return slots_.empty(); }

 private:
  absl::btree_multiset<Timestamp> slots_;
};

}  // namespace waybill
