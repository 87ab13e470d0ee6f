#include "tools/cli/stop_signals.hpp"

#include <semaphore.h>

#include <csignal>

namespace waybill::cli {
namespace {

sem_t stop_signalled;
sem_t hangup_signalled;

/// Calls `callback` for each post to `semaphore`. To end the thread, request a stop and then post.
std::jthread start_signal_thread(sem_t& semaphore, std::function<void()> callback) {
  return std::jthread([&semaphore, callback = std::move(callback)](const std::stop_token& stop_token) {
    while (!stop_token.stop_requested()) {
      if (sem_wait(&semaphore) == 0 && !stop_token.stop_requested()) callback();
    }
  });
}

void on_stop_signal(int) {
  std::signal(SIGTERM, SIG_DFL);
  std::signal(SIGINT, SIG_DFL);
  sem_post(&stop_signalled);
}

}  // namespace

// Handlers rather than a blocked mask, which the commands that the server starts would inherit.
StopSignals::StopSignals(std::function<void()> stop) {
  sem_init(&stop_signalled, 0, 0);
  waiter_ = start_signal_thread(stop_signalled, std::move(stop));
  std::signal(SIGTERM, on_stop_signal);
  std::signal(SIGINT, on_stop_signal);
}

StopSignals::~StopSignals() {
  waiter_.request_stop();
  on_stop_signal(0);
}

void defer_hangup_signals() {
  [[maybe_unused]] static const int init_result = sem_init(&hangup_signalled, 0, 0);
  std::signal(SIGHUP, [](int) { sem_post(&hangup_signalled); });
}

HangupHandler::HangupHandler(std::function<void()> on_hangup) {
  defer_hangup_signals();
  waiter_ = start_signal_thread(hangup_signalled, std::move(on_hangup));
}

HangupHandler::~HangupHandler() {
  waiter_.request_stop();
  sem_post(&hangup_signalled);
}

}  // namespace waybill::cli
