#include "events/schedule/runs.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "events/schedule/decide.hpp"
#include "events/schedule/timetable.hpp"
#include "events/support/request_error.hpp"

namespace waybill {
namespace {

/// Timers are not exact, so without this tolerance a `lateness_ms` of 0 would make every run late.
constexpr Millis timer_slack_ms = 250;

void add_skips(EntityChange& change, std::uint64_t count, std::string reason) {
  if (!count) return;
  EntityState& state = *change.entity->runtime_state;
  state.skipped += count;
  state.skipped_at = change.at;
  state.skip_reason = change.reason = std::move(reason);
}

std::string describe_overlap(const Entity& schedule) {
  return fmt::format("the last run, task {}, is unfinished and overlap is false",
                     schedule.runtime_state->last_task);
}

/// Handles every due time up to now in one change. The first is later than `lateness` allows.
void resolve_late_runs(EntityChange& change, const Entity& schedule, const Timetable& times, Millis lateness,
                       bool overlaps) {
  EntityState& state = *change.entity->runtime_state;
  const Timestamp due = state.last_due;
  const std::uint64_t missed = times.count_between(due, change.at) + 1;
  const std::string overdue = fmt::format("the run of {} was {} ms overdue, which is more than lateness_ms",
                                          format_time(due), change.at - due);
  const schema::LatenessAction action = schedule.schedule->lateness_action;
  if (action == schema::LatenessAction::suspend) {
    change.verb = ChangeType::suspend;
    state.suspended = true;
    state.next_run = 0;
    return add_skips(change, missed, overdue + ", so the schedule is suspended");
  }

  set_next_run(state, times.find_next_after(change.at));
  if (action == schema::LatenessAction::skip) {
    // A newer due time may still be within `lateness_ms`.
    const auto within_lateness = times.find_next_after(change.at - lateness - 1);
    if (!within_lateness || *within_lateness > change.at) {
      change.verb = ChangeType::skip;
      return add_skips(change, missed, overdue);
    }
    state.last_due = *within_lateness;
  }
  if (overlaps) {
    change.verb = ChangeType::skip;
    return add_skips(change, missed, describe_overlap(schedule));
  }
  add_skips(change, missed - 1, fmt::format("{}; one run replaces {}", overdue, missed));
}

void resolve_due_runs(EntityChange& change, const Entity& schedule, bool overlaps) {
  EntityState& state = *change.entity->runtime_state;
  const Timetable times(*schedule.schedule, state.first_run);
  const Millis lateness = std::max(schedule.schedule->lateness_ms, timer_slack_ms);
  const Timestamp due = state.last_due = state.next_run;
  if (change.at - due > lateness) return resolve_late_runs(change, schedule, times, lateness, overlaps);
  if (!overlaps) return set_next_run(state, times.find_next_after(due));

  change.verb = ChangeType::skip;
  add_skips(change, times.count_between(due, change.at) + 1, describe_overlap(schedule));
  set_next_run(state, times.find_next_after(change.at));
}

}  // namespace

std::optional<Timestamp> get_wakeup_time(const Entity& schedule) {
  const EntityState& state = *schedule.runtime_state;
  if (state.expired || is_parent(schedule)) return std::nullopt;
  if (!state.suspended) return state.next_run;
  return schedule.schedule->end ? std::optional(*schedule.schedule->end) : std::nullopt;
}

EntityChange decide_due(const Entity& schedule, bool last_task_unfinished, Timestamp now) {
  EntityChange change = make_change(ChangeType::fire, schedule, now, std::string(by_server));
  EntityState& state = *change.entity->runtime_state;
  if (state.suspended) {
    change.verb = ChangeType::expire;
    state.expired = true;
    return change;
  }
  try {
    resolve_due_runs(change, schedule, last_task_unfinished && !schedule.schedule->overlap);
  } catch (const RequestError& error) {
    // This node's time zone database lacks the zone, so the next run cannot be computed.
    change.verb = ChangeType::suspend;
    state.suspended = true;
    state.next_run = 0;
    add_skips(change, 1, error.what());
  }
  return change;
}

EntityChange decide_run(const Entity& schedule, bool last_task_unfinished, const std::string& by,
                        Timestamp now) {
  if (last_task_unfinished && !schedule.schedule->overlap) {
    throw RequestError(ErrorKind::conflict, "schedule_running",
                       describe_overlap(schedule) + "; wait for it, or interrupt it");
  }
  return make_change(ChangeType::run, schedule, now, by);
}

schema::SubmissionT make_run_task(const Entity& schedule, const EntityChange& change,
                                  const std::string& node) {
  schema::SubmissionT task = *schedule.schedule->task;
  schema::TaskSpecT& spec = *task.spec;
  spec.schedule = schedule.name;
  spec.target_node = node;
  for (const auto& step : task.steps) step->spec->target_node = node;
  // Records which due time the task is for.
  if (change.verb == ChangeType::fire && !spec.delay_ms) spec.run_at = change.entity->runtime_state->last_due;
  if (!spec.origin) {
    spec.origin = std::make_unique<schema::OriginT>();
    spec.origin->name = "schedule " + schedule.name;
  }
  return task;
}

void set_run_task(EntityChange& change, std::string task_id) {
  change.entity->runtime_state->last_task = std::move(task_id);
  change.entity->runtime_state->last_run = change.at;
}

void set_run_rejected(EntityChange& change, const std::string& reason) {
  change.verb = ChangeType::skip;
  add_skips(change, 1, "its task was rejected: " + reason);
}

}  // namespace waybill
