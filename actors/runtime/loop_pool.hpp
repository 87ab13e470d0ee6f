// The loops of a real server.
#pragma once

#include <deque>

#include "actors/runtime/asio_loop.hpp"

namespace waybill {

class LoopPool {
 public:
  explicit LoopPool(std::size_t loop_count) : loops_(loop_count) {}
  ~LoopPool();

  std::deque<AsioLoop>& loops() { return loops_; }
  /// Runs everything that belongs to no shard and no connection.
  AsioLoop& main_loop() { return loops_.front(); }

  /// Runs the main loop on the calling thread, and every other on a new thread, until `stop`.
  void run();
  /// Thread-safe.
  void stop();

 private:
  std::deque<AsioLoop> loops_;
};

}  // namespace waybill
