// Turns SIGTERM, SIGINT and SIGHUP into calls on an ordinary thread.
#pragma once

#include <functional>
#include <thread>

namespace waybill::cli {

/// The first SIGTERM or SIGINT calls `stop`, and the second ends the process. Only one instance may exist.
class StopSignals {
 public:
  explicit StopSignals(std::function<void()> stop);
  ~StopSignals();

 private:
  std::jthread waiter_;
};

/// From now on, a SIGHUP waits for a HangupHandler instead of ending the process.
void defer_hangup_signals();

/// Each SIGHUP calls `on_hangup` instead of ending the process. Only one instance may exist.
class HangupHandler {
 public:
  explicit HangupHandler(std::function<void()> on_hangup);
  ~HangupHandler();

 private:
  std::jthread waiter_;
};

}  // namespace waybill::cli
