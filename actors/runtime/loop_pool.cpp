#include "actors/runtime/loop_pool.hpp"

#include <pthread.h>

#include <thread>
#include <vector>

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

namespace waybill {

// One loop's handlers may own another loop's sockets.
LoopPool::~LoopPool() {
  for (AsioLoop& loop : loops_) loop.discard_pending_work();
}

void LoopPool::run() {
  std::vector<std::jthread> threads;
  // The threads are joined after this, also if the main loop throws.
  const absl::Cleanup stop_loops = [this] { stop(); };
  for (std::size_t index = 1; index < loops_.size(); ++index) {
    threads.emplace_back([&loop = loops_[index]] { loop.run(); });
    pthread_setname_np(threads.back().native_handle(), fmt::format("loop-{}", index).c_str());
  }
  main_loop().run();
}

void LoopPool::stop() {
  for (AsioLoop& loop : loops_) loop.stop();
}

}  // namespace waybill
