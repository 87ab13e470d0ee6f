// One of a node's event loops: runs one posted function or actor message per simulation step.
#pragma once

#include <deque>

#include "actors/runtime/loop.hpp"
#include "tests/simulation/world.hpp"

namespace caf {
class actor_system;
class resumable;
}  // namespace caf

namespace waybill::simulation {

class SimulatedLoop final : public Loop {
 public:
  SimulatedLoop(World& world, const bool& is_crashed) : world_(world), is_crashed_(is_crashed) {}

  /// Uses CAF's test coordinator. All nodes share one system, since creating it costs more than a seed.
  static caf::actor_system& actors();

  /// Takes over the actors that a call from outside any loop made ready.
  void collect_ready_actors();
  /// Suspends the loop for `duration`.
  void freeze(Millis duration) { frozen_until_ = world_.clock.steady() + duration; }
  /// Discards all posted functions and ready actors, as a crash does.
  void drop_pending_work();

  /// Runs `work` on this loop without queueing it. Call it from outside any loop.
  void run_now(const std::function<void()>& work);
  bool is_idle() const { return !is_run_scheduled_; }

  void post(std::function<void()> work) override;
  bool is_current_thread() const override { return is_running_; }
  std::unique_ptr<Timer> make_timer(std::function<void()> on_expiry) override;

 private:
  class LoopTimer;

  void schedule_run();
  void run_once();

  World& world_;
  const bool& is_crashed_;
  std::deque<std::function<void()>> posted_;
  std::deque<caf::resumable*> ready_actors_;
  bool is_run_scheduled_ = false;
  bool is_running_ = false;
  Millis frozen_until_ = 0;
};

}  // namespace waybill::simulation
