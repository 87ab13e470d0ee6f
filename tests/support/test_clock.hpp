// A clock that advances only when a test advances it.
#pragma once

#include <atomic>

#include "events/support/time.hpp"

namespace waybill::test {

class TestClock final : public Clock {
 public:
  /// By default Monday 2027-01-04T00:00:00Z.
  explicit TestClock(Timestamp start = 1'799'020'800'000) : now_(start) {}

  Timestamp now() const override { return now_; }
  Millis steady() const override { return steady_; }

  /// Advances both the wall clock and the steady clock.
  void advance(Millis duration) {
    now_ += duration;
    steady_ += duration;
  }
  /// Steps the wall clock forward or back, leaving the steady clock unchanged.
  void step(Millis offset) { now_ += offset; }

 private:
  std::atomic<Timestamp> now_;
  std::atomic<Millis> steady_ = 1'000'000;
};

}  // namespace waybill::test
