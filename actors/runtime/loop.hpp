// A thread that runs actors, timers and HTTP connections.
#pragma once

#include <functional>
#include <memory>

#include "events/support/time.hpp"

namespace waybill {

/// Use it only on the loop's thread. Its destructor cancels it.
class Timer {
 public:
  virtual ~Timer() = default;
  /// Replaces any earlier setting.
  virtual void schedule_in(Millis delay) = 0;
};

class Loop {
 public:
  virtual ~Loop() = default;
  /// Any thread may post. Work runs in the order in which it was posted.
  virtual void post(std::function<void()> work) = 0;
  virtual bool is_current_thread() const = 0;
  /// Like `post`, but on the loop's own thread it runs `work` at once.
  template <class Work>
  void dispatch(Work&& work) {
    is_current_thread() ? work() : post(std::forward<Work>(work));
  }
  virtual std::unique_ptr<Timer> make_timer(std::function<void()> on_expiry) = 0;
};

}  // namespace waybill
