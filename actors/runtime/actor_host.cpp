#include "actors/runtime/actor_host.hpp"

#include <utility>

#include <caf/actor_clock.hpp>
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/group.hpp>
#include <caf/mailbox_element.hpp>
#include <caf/resumable.hpp>
#include <caf/scheduler/abstract_coordinator.hpp>

#include "actors/runtime/caf_logger.hpp"
#include "events/support/assert.hpp"

namespace waybill {
namespace {

/// waybill's actors keep their own deadlines, so none may use CAF's timeouts or delayed messages.
class UnusedClock final : public caf::actor_clock {
  static void reject() { WAYBILL_ASSERT(false, "an actor used CAF's clock"); }

  void set_ordinary_timeout(time_point, caf::abstract_actor*, caf::atom_value, std::uint64_t) override {
    reject();
  }
  void set_multi_timeout(time_point, caf::abstract_actor*, caf::atom_value, std::uint64_t) override {
    reject();
  }
  void set_request_timeout(time_point, caf::abstract_actor*, caf::message_id) override { reject(); }
  void schedule_message(time_point, caf::strong_actor_ptr, caf::mailbox_element_ptr) override { reject(); }
  void schedule_message(time_point, caf::group, caf::strong_actor_ptr, caf::message) override { reject(); }
  void cancel_ordinary_timeout(caf::abstract_actor*, caf::atom_value) override {}
  void cancel_request_timeout(caf::abstract_actor*, caf::message_id) override {}
  void cancel_timeouts(caf::abstract_actor*) override {}
  void cancel_all() override {}
};

/// Only the loop's thread sends to actors, so the queue needs no lock.
class LoopCoordinator final : public caf::scheduler::abstract_coordinator, private caf::execution_unit {
 public:
  LoopCoordinator(caf::actor_system& system, Loop& loop)
      : abstract_coordinator(system), execution_unit(&system), loop_(loop) {}

  void enqueue(caf::resumable* job) override {
    jobs_.push_back(job);
    if (jobs_.size() == 1) loop_.post([this] { run_jobs(); });
  }

  caf::actor_clock& clock() noexcept override { return clock_; }

 private:
  /// After this many, the loop polls its sockets.
  static constexpr std::size_t messages_per_resume = 256;

  void start() override {}
  void stop() override {
    for (caf::resumable* job : std::exchange(jobs_, {})) cleanup_and_release(job);
  }
  bool detaches_utility_actors() const override { return false; }
  void exec_later(caf::resumable* job) override { enqueue(job); }

  void run_jobs() {
    for (caf::resumable* job : std::exchange(jobs_, {})) {
      if (job->resume(this, messages_per_resume) == caf::resumable::resume_later) {
        enqueue(job);
      } else {
        caf::intrusive_ptr_release(job);
      }
    }
  }

  Loop& loop_;
  std::vector<caf::resumable*> jobs_;
  UnusedClock clock_;
};

caf::actor_system_config& configure_for_loop(caf::actor_system_config& config, Loop& loop) {
  config.module_factories.emplace_back([&loop](caf::actor_system& system) -> caf::actor_system::module* {
    return new LoopCoordinator(system, loop);
  });
  config.set("logger.inline-output", true);
  return config;
}

}  // namespace

struct ActorHost::Impl {
  explicit Impl(Loop& loop) : system(configure_for_loop(config, loop)) {
    system.await_actors_before_shutdown(false);
    clear_caf_logger();
  }

  caf::actor_system_config config;
  caf::actor_system system;
};

ActorHost::ActorHost(Loop& loop) : impl_(std::make_unique<Impl>(loop)) {}
ActorHost::~ActorHost() = default;

caf::actor_system& ActorHost::system() { return impl_->system; }

}  // namespace waybill
