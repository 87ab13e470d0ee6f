#include "tests/support/wait.hpp"

#include <algorithm>
#include <thread>

namespace waybill::test {

bool wait_until(const std::function<bool()>& condition, Millis timeout_ms) {
  const Millis deadline = system_clock().steady() + timeout_ms;
  for (Millis poll_interval_ms = 1; !condition();
       poll_interval_ms = std::min<Millis>(poll_interval_ms * 2, 50)) {
    if (system_clock().steady() > deadline) return false;
    sleep_ms(poll_interval_ms);
  }
  return true;
}

void sleep_ms(Millis duration) { std::this_thread::sleep_for(std::chrono::milliseconds(duration)); }

}  // namespace waybill::test
