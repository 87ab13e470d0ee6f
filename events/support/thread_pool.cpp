#include "events/support/thread_pool.hpp"

#include <pthread.h>

namespace waybill {

void ThreadPool::submit(Job job) {
  std::call_once(start_flag_, [this] {
    while (threads_.size() < thread_count_) {
      threads_.emplace_back([this] {
        while (std::optional<Job> next = jobs_.pop()) (*next)();
      });
      pthread_setname_np(threads_.back().native_handle(), thread_name_);
    }
  });
  jobs_.post(std::move(job));
}

void ThreadPool::stop() {
  jobs_.close();
  // No thread starts after this.
  std::call_once(start_flag_, [] {});
  threads_.clear();
  jobs_.pop_all();
}

}  // namespace waybill
