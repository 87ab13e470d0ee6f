#include "events/support/job_threads.hpp"

#include <utility>

namespace waybill {

void JobThreads::start_job(Job job) {
  const std::lock_guard lock(mutex_);
  if (stop_source_.stop_requested()) return;
  jobs_.remove_if([](const std::future<void>& other) {
    return other.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
  });
  jobs_.push_back(
      std::async(std::launch::async, [job = std::move(job), stop = stop_source_.get_token()] mutable {
        std::exchange(job, nullptr)(stop);
      }));
}

void JobThreads::stop() {
  std::unique_lock lock(mutex_);
  stop_source_.request_stop();
  const auto jobs = std::exchange(jobs_, {});
  // A job may call `start_job`.
  lock.unlock();
}

}  // namespace waybill
