// Simulated time and randomness. Every step of a simulation runs from this event queue.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "tests/support/test_clock.hpp"

namespace waybill::simulation {

/// Appears in the message of every injected error.
inline constexpr std::string_view injected_fault_message = "injected fault";

enum class AppendOutcome { acknowledged, lost, stored_unacknowledged, stored_late };

/// Each number is a probability per opportunity.
struct Faults {
  double delay = 0;
  double long_delay = 0;
  double failed_append = 0;
  double failed_read = 0;
  double lost_reply = 0;
  double failed_sync = 0;
  /// A worker loses a reply that has attempts, and repeats its claim.
  double lost_attempts = 0;
  /// Overrides `failed_append` for the next append only.
  std::optional<AppendOutcome> next_append;
  /// The views report this lag, and apply no commit while it is above 0.
  std::size_t view_lag_bytes = 0;
};

/// A deliberate bug in a simulated component, which shows that the audits can fail.
enum class PlantedBug {
  none,
  acknowledges_before_commit,
  acknowledges_fenced_owner,
  accepts_stale_token,
  loses_idempotency_keys,
  loses_holds,
  loses_rate_windows,
  loses_waiting_jobs,
  // These need a cluster with a planned assignment and a partitioned service.
  serves_deleted_copy,
  nodes_disagree_on_placement,
  stores_dry_run,
  drops_forwarded_claim_id,
  ignores_forwarded_watch,
};

class World {
 public:
  using Action = std::function<void()>;

  /// Replaces the log sinks: a logged error fails the simulation unless it contains `expected_error`.
  explicit World(std::uint64_t seed);
  ~World();

  /// Not std::uniform_int_distribution, whose results differ between standard libraries.
  std::int64_t random_below(std::int64_t bound) { return random_() % bound; }
  bool random_bool(double probability) {
    return probability > 0 && random_below(1'000'000) < probability * 1'000'000;
  }
  template <class Value>
  Value random_choice(std::initializer_list<Value> values) {
    return values.begin()[random_below(values.size())];
  }
  /// Returns the delay of a message, a write or one event loop iteration.
  Millis random_latency();

  /// Schedules in-flight work. It is skipped if `*is_cancelled` is true when it is due.
  void schedule_work(Millis delay, Action action, const bool* is_cancelled = nullptr);
  /// Like `schedule_work`, but a timer that is not yet due does not prevent `is_idle`.
  void schedule_timer(Millis delay, Action action, const bool* is_cancelled = nullptr);

  /// Returns false if nothing is due by `deadline` on the steady clock, or if a check has failed.
  bool step(Millis deadline);
  void run_for(Millis duration);
  /// Whether no work is in flight and no timer is due.
  bool is_idle() const;

  void step_wall_clock(Millis offset);
  Millis total_backward_step() const { return total_backward_step_; }
  std::optional<Millis> last_wall_clock_step() const { return last_wall_clock_step_; }

  /// Records the first failure. Does not throw, since a shard would catch the exception.
  template <class... Values>
  bool require(bool condition, fmt::format_string<const Values&...> message_format, const Values&... values) {
    if (!condition && failure.empty()) failure = fmt::format(message_format, values...);
    return condition;
  }
  template <class... Values>
  void trace(fmt::format_string<const Values&...> line, const Values&... values) const {
    if (tracing) fmt::print("{:>9} {}\n", clock.steady(), fmt::format(line, values...));
  }

  test::TestClock clock;
  Faults faults;
  PlantedBug bug = PlantedBug::none;
  std::string_view expected_error = injected_fault_message;
  bool tracing = false;
  /// Whether steps that are due in the same millisecond run in random order.
  bool shuffled = false;
  Action after_each_step;
  std::string failure;

 private:
  struct Entry {
    Millis at;
    std::uint64_t tie_breaker;
    Action action;
    const bool* is_cancelled;
    bool is_work;
  };

  static bool is_later(const Entry& a, const Entry& b);
  void add(Millis delay, Action action, const bool* is_cancelled, bool is_work);

  std::mt19937_64 random_;
  std::vector<Entry> event_queue_;
  std::uint64_t entry_count_ = 0;
  std::size_t pending_work_count_ = 0;
  std::size_t step_count_ = 0;
  Millis total_backward_step_ = 0;
  std::optional<Millis> last_wall_clock_step_;
};

}  // namespace waybill::simulation
