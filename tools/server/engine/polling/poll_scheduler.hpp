// Runs the polls of the partners whose shards this node owns, each on its own thread when it is due.
#pragma once

#include <memory>

#include "events/entity/entity.hpp"

namespace waybill {

class AccountCache;
class Node;
struct EngineSettings;

/// Thread-safe. Its constructor's arguments outlive it.
class PollScheduler {
 public:
  PollScheduler(const EngineSettings& settings, Node& node, const AccountCache& accounts);
  ~PollScheduler();

  /// See NodeContext::start_poll. The result may outlive the scheduler.
  std::shared_ptr<void> start_poll(const Entity& partner);
  /// Cancels every poll, and starts no more. Does not block.
  void request_stop();
  /// Also waits for the threads.
  void stop();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill
