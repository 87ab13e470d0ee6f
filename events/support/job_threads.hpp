// Runs blocking jobs, each on its own thread, so that no job delays another.
#pragma once

#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <stop_token>

namespace waybill {

/// Thread-safe.
class JobThreads {
 public:
  using Job = std::move_only_function<void(std::stop_token)>;

  ~JobThreads() { stop(); }

  /// The job is also destroyed on its thread. Ignored after `stop`.
  void start_job(Job job);
  /// Requests the running jobs to stop, and waits for them.
  void stop();

 private:
  std::stop_source stop_source_;
  std::mutex mutex_;
  std::list<std::future<void>> jobs_;
};

}  // namespace waybill
