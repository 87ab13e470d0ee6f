// Runs short CPU-bound jobs on a fixed number of threads.
#pragma once

#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "events/support/mailbox.hpp"

namespace waybill {

/// Thread-safe. The threads start with the first job.
class ThreadPool {
 public:
  using Job = std::move_only_function<void()>;

  /// `thread_name` has at most 15 characters.
  ThreadPool(const char* thread_name, std::size_t thread_count)
      : thread_name_(thread_name), thread_count_(thread_count) {}
  ~ThreadPool() { stop(); }

  /// `job` must not throw. Ignored after `stop`.
  void submit(Job job);
  /// Waits for the running jobs, and drops the others.
  void stop();

 private:
  const char* const thread_name_;
  const std::size_t thread_count_;
  Mailbox<Job> jobs_;
  std::once_flag start_flag_;
  std::vector<std::jthread> threads_;
};

}  // namespace waybill
