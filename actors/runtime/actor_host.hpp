// A CAF actor system that has no threads: it runs its actors on a loop.
#pragma once

#include <memory>

#include "actors/runtime/loop.hpp"

namespace caf {
class actor_system;
}

namespace waybill {

/// With the HTTP server on the same loop, a request reaches its shard without waking a thread.
class ActorHost {
 public:
  explicit ActorHost(Loop& loop);
  ~ActorHost();

  caf::actor_system& system();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill
