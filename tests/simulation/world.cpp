#include "tests/simulation/world.hpp"

#include <algorithm>

#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

namespace waybill::simulation {
namespace {

constexpr std::size_t steps_max = 200'000;

class LogSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit LogSink(World& world) : world_(world) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string_view text(message.payload.data(), message.payload.size());
    world_.trace("log: {}", text);
    world_.require(message.level < spdlog::level::err || text.contains(world_.expected_error), "logged: {}",
                   text);
  }
  void flush_() override {}

  World& world_;
};

}  // namespace

World::World(std::uint64_t seed) : random_(seed) {
  spdlog::default_logger()->sinks() = {std::make_shared<LogSink>(*this)};
}

World::~World() { spdlog::default_logger()->sinks().clear(); }

Millis World::random_latency() {
  if (random_bool(faults.long_delay)) return random_below(3'000);
  return random_bool(faults.delay) ? random_below(20) : 0;
}

void World::schedule_work(Millis delay, Action action, const bool* is_cancelled) {
  add(delay, std::move(action), is_cancelled, true);
}

void World::schedule_timer(Millis delay, Action action, const bool* is_cancelled) {
  add(delay, std::move(action), is_cancelled, false);
}

bool World::is_later(const Entry& a, const Entry& b) {
  return std::tie(a.at, a.tie_breaker) > std::tie(b.at, b.tie_breaker);
}

void World::add(Millis delay, Action action, const bool* is_cancelled, bool is_work) {
  event_queue_.push_back({clock.steady() + delay, shuffled ? random_() : ++entry_count_, std::move(action),
                          is_cancelled, is_work});
  std::ranges::push_heap(event_queue_, is_later);
  pending_work_count_ += is_work;
}

bool World::step(Millis deadline) {
  if (!failure.empty() || event_queue_.empty() || event_queue_.front().at > deadline) return false;
  std::ranges::pop_heap(event_queue_, is_later);
  const Entry entry = std::move(event_queue_.back());
  event_queue_.pop_back();
  pending_work_count_ -= entry.is_work;
  clock.advance(entry.at - clock.steady());
  if (!entry.is_cancelled || !*entry.is_cancelled) entry.action();
  if (after_each_step) after_each_step();
  ++step_count_;
  return require(step_count_ < steps_max, "livelock: the simulation ran {} steps", step_count_);
}

void World::run_for(Millis duration) {
  const Millis deadline = clock.steady() + duration;
  while (step(deadline)) {
  }
  clock.advance(deadline - clock.steady());
}

bool World::is_idle() const {
  return !pending_work_count_ && (event_queue_.empty() || event_queue_.front().at > clock.steady());
}

void World::step_wall_clock(Millis offset) {
  trace("the wall clock steps by {} ms", offset);
  clock.step(offset);
  total_backward_step_ += std::max<Millis>(0, -offset);
  last_wall_clock_step_ = clock.steady();
}

}  // namespace waybill::simulation
