// One shard's schedules on a test clock, with an in-memory journal and tasks.
#pragma once

#include <map>

#include "actors/shard/schedules/schedules.hpp"
#include "events/schedule/decide.hpp"
#include "tests/support/test_clock.hpp"

namespace waybill::test {

inline constexpr Millis one_second = 1000, one_minute = 60'000, one_hour = 3'600'000, one_day = 86'400'000;

schema::ScheduleT make_interval_schedule(Millis interval);
schema::ScheduleT make_cron_schedule(std::string cron);
schema::ScheduleT make_once_schedule(Timestamp time);

struct ScheduleScenario : ScheduleHost {
  struct Step {
    std::vector<EntityChange> changes;
    std::vector<std::pair<std::string, schema::TaskSpecT>> tasks;
  };

  ScheduleScenario() { recover(); }

  /// Reloads the schedules from the journal, as a new owner does.
  void recover();
  void set_members(const std::vector<std::string>& names);
  /// Advances the clock, firing each schedule when it is due.
  void advance(Millis duration);
  /// Advances the clock without firing, then recovers and fires.
  void simulate_outage(Millis duration);
  void fire() { schedules->fire_due(clock.now(), SIZE_MAX); }

  Reply put(const schema::ScheduleT& settings, const std::string& name = "s");
  Reply apply_action(ChangeType verb, const std::string& name = "s");
  /// Returns the status and detail of the error that `request` throws, or `accepted`.
  static std::string get_error(const std::function<void()>& request);

  /// Replays the journal and returns the entities by name.
  std::map<std::string, Entity> load_entities() const;
  EntityState get_state(const std::string& name = "s") const {
    return *load_entities().at(name).runtime_state;
  }
  std::vector<schema::TaskSpecT> list_tasks() const;
  /// Returns each task's due time in multiples of `unit` since `start`, with its node: `1 2@a`.
  std::string format_runs(Millis unit = one_minute) const;

  void begin_step() override { journal.emplace_back(); }
  void record(const EntityChange& change) override { journal.back().changes.push_back(change); }
  void check(const std::string& domain, const schema::SubmissionT& task) override;
  TaskId create(const std::string& domain, const std::string& by, schema::SubmissionT task) override;
  bool is_unfinished(TaskId) override { return are_tasks_unfinished; }

  TestClock clock;
  const Timestamp start = clock.now();
  std::vector<Member> members = {{"a", "a.example:7420"}};
  std::vector<Step> journal;
  bool are_tasks_unfinished = false;
  bool are_tasks_rejected = false;
  std::unique_ptr<Schedules> schedules;
};

}  // namespace waybill::test
