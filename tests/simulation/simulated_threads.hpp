// One node's event loops and background threads.
#pragma once

#include <algorithm>
#include <list>

#include "actors/node_context.hpp"
#include "tests/simulation/simulated_loop.hpp"

namespace waybill::simulation {

class SimulatedThreads {
 public:
  SimulatedThreads(World& world, std::size_t loop_count, const bool& is_crashed)
      : world_(world), is_crashed_(is_crashed) {
    while (loops_.size() < loop_count) loops_.emplace_back(world, is_crashed);
  }

  std::vector<ActorLoop> list_actor_loops() {
    std::vector<ActorLoop> actor_loops;
    for (SimulatedLoop& loop : loops_) actor_loops.push_back({loop, SimulatedLoop::actors()});
    return actor_loops;
  }

  SimulatedLoop& pick_loop() { return loops_[world_.random_below(loops_.size())]; }

  /// Runs `work` in one step, after a random delay.
  void run_in_background(std::move_only_function<void()> work) {
    const auto run = [this, entry = background_work_.insert(background_work_.end(), std::move(work))] {
      (*entry)();
      background_work_.erase(entry);
      loops_.front().collect_ready_actors();
    };
    world_.schedule_work(world_.random_latency(), run, &is_crashed_);
  }

  bool is_idle() const {
    return background_work_.empty() && std::ranges::all_of(loops_, &SimulatedLoop::is_idle);
  }

  void freeze(Millis duration) {
    for (SimulatedLoop& loop : loops_) loop.freeze(duration);
  }

  /// Discards all queued work, as a crash does.
  void drop_pending_work() {
    background_work_.clear();
    for (SimulatedLoop& loop : loops_) loop.drop_pending_work();
  }

 private:
  World& world_;
  const bool& is_crashed_;
  std::deque<SimulatedLoop> loops_;
  std::list<std::move_only_function<void()>> background_work_;
};

}  // namespace waybill::simulation
