#include "tests/simulation/simulated_loop.hpp"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/scheduler/test_coordinator.hpp>

namespace waybill::simulation {
namespace {

caf::scheduler::test_coordinator& get_coordinator() {
  return static_cast<caf::scheduler::test_coordinator&>(SimulatedLoop::actors().scheduler());
}

}  // namespace

class SimulatedLoop::LoopTimer final : public Timer {
 public:
  LoopTimer(SimulatedLoop& loop, std::function<void()> on_expiry)
      : loop_(loop), state_(std::make_shared<State>(State{std::move(on_expiry)})) {}

  void schedule_in(Millis delay) override {
    const auto fire = [&loop = loop_, weak = std::weak_ptr(state_), generation = ++state_->generation] {
      if (weak.expired() || weak.lock()->generation != generation) return;
      // As with Asio, resetting the timer after this point does not cancel the callback.
      loop.post([weak] {
        if (const auto state = weak.lock()) state->on_expiry();
      });
    };
    loop_.world_.schedule_timer(delay, fire);
  }

 private:
  struct State {
    std::function<void()> on_expiry;
    std::uint64_t generation = 0;
  };

  SimulatedLoop& loop_;
  std::shared_ptr<State> state_;
};

caf::actor_system& SimulatedLoop::actors() {
  // Not static: its destructor uses a CAF thread-local, which is destroyed before statics.
  thread_local caf::actor_system_config config;
  thread_local caf::actor_system system(
      config.set("scheduler.policy", caf::atom("testing")).set("logger.inline-output", true));
  return system;
}

void SimulatedLoop::collect_ready_actors() {
  auto& jobs = get_coordinator().jobs;
  ready_actors_.insert(ready_actors_.end(), jobs.begin(), jobs.end());
  jobs.clear();
  schedule_run();
}

void SimulatedLoop::run_now(const std::function<void()>& work) {
  is_running_ = true;
  work();
  is_running_ = false;
  collect_ready_actors();
}

void SimulatedLoop::drop_pending_work() {
  collect_ready_actors();
  for (caf::resumable* actor : std::exchange(ready_actors_, {})) get_coordinator().cleanup_and_release(actor);
  posted_.clear();
}

void SimulatedLoop::post(std::function<void()> work) {
  posted_.push_back(std::move(work));
  schedule_run();
}

std::unique_ptr<Timer> SimulatedLoop::make_timer(std::function<void()> on_expiry) {
  return std::make_unique<LoopTimer>(*this, std::move(on_expiry));
}

void SimulatedLoop::schedule_run() {
  if ((posted_.empty() && ready_actors_.empty()) || std::exchange(is_run_scheduled_, true)) return;
  const Millis delay = world_.random_bool(world_.faults.delay / 8) ? world_.random_latency() : 0;
  world_.schedule_work(
      std::max(delay, frozen_until_ - world_.clock.steady()), [this] { run_once(); }, &is_crashed_);
}

void SimulatedLoop::run_once() {
  is_running_ = true;
  if (ready_actors_.empty() || (!posted_.empty() && (!world_.shuffled || world_.random_bool(0.5)))) {
    const std::function<void()> work = std::move(posted_.front());
    posted_.pop_front();
    work();
  } else {
    get_coordinator().jobs.push_back(ready_actors_.front());
    ready_actors_.pop_front();
    get_coordinator().run_once();
  }
  is_running_ = is_run_scheduled_ = false;
  collect_ready_actors();
}

}  // namespace waybill::simulation
