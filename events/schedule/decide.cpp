#include "events/schedule/decide.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "events/schedule/timetable.hpp"
#include "events/support/buffers.hpp"
#include "events/support/limits.hpp"
#include "events/support/request_error.hpp"

namespace waybill {
namespace {

/// Leaves room for the node's name in each child's name.
constexpr std::size_t parent_name_bytes_max = limits::name_bytes_max / 2;

bool has_same_settings(const schema::ScheduleT& left, const schema::ScheduleT& right) {
  return pack(left) == pack(right);
}

bool has_same_phase(const schema::ScheduleT& left, const schema::ScheduleT& right) {
  return left.type == right.type && left.interval_ms == right.interval_ms && left.start == right.start;
}

/// The first future due time that was not already handled before a backward clock step.
std::optional<Timestamp> find_next_run_from_now(const schema::ScheduleT& settings, const EntityState& state,
                                                Timestamp now) {
  return Timetable(settings, state.first_run).find_next_after(std::max(now, state.last_due));
}

/// An explicitly requested time is due even if it has passed, so "start now" runs despite the request's
/// latency.
std::optional<Timestamp> find_first_run_after_put(const schema::ScheduleT& settings, const EntityState& state,
                                                  Timestamp now) {
  const bool just_started = settings.type == schema::ScheduleType::repeat && !state.last_due &&
                            now - state.first_run < std::min(settings.interval_ms, settings.lateness_ms);
  return find_next_run_from_now(settings, state,
                                settings.type == schema::ScheduleType::once || just_started ? 0 : now);
}

void check_not_expired(const Entity& schedule) {
  if (!schedule.runtime_state->expired) return;
  throw RequestError(ErrorKind::conflict, "schedule_expired",
                     fmt::format("schedule {} has expired; put it again with a later time", schedule.name));
}

}  // namespace

ScheduleState get_schedule_state(const Entity& schedule, bool last_task_unfinished) {
  if (schedule.runtime_state->expired) return ScheduleState::expired;
  if (schedule.runtime_state->suspended) return ScheduleState::suspended;
  return last_task_unfinished ? ScheduleState::running : ScheduleState::active;
}

ScheduleState aggregate_child_states(const Entity& parent, std::span<const ScheduleState> children) {
  if (children.empty()) return get_schedule_state(parent, false);
  const ScheduleState most_active = *std::ranges::min_element(children);
  return most_active == ScheduleState::running ? ScheduleState::active : most_active;
}

std::string_view get_named_target(const Entity& schedule) {
  const std::string_view target = schedule.schedule->target;
  return target == any_node || target == all_nodes ? std::string_view{} : target;
}

bool matches_node(std::string_view target, std::string_view node, std::string_view address) {
  if (target == node || target == address) return true;
  const std::string_view port = address.substr(std::min(address.rfind(':'), address.size()));
  if (!target.ends_with(port)) return false;
  target.remove_suffix(port.size());
  address.remove_suffix(port.size());
  return target == node || (target == "localhost" && (address == "127.0.0.1" || address == "[::1]"));
}

void check_schedule_name(const Entity& schedule) {
  if (schedule.name.contains('@')) {
    throw make_invalid_field(
        "name", "contains @, which is reserved for the children of $all schedules; choose another");
  }
  if (is_parent(schedule) && schedule.name.size() > parent_name_bytes_max) {
    throw make_invalid_field(
        "name", fmt::format("must be at most {} bytes long for the target $all", parent_name_bytes_max));
  }
}

void check_schedule(const schema::ScheduleT& settings) {
  check_timing(settings);
  if (!can_become_due(settings)) {
    throw make_invalid_field(settings.cron.empty() ? "days_of_month" : "cron",
                             "names a day that never comes, such as 30 February; choose another");
  }
  if (!settings.task || !settings.task->spec)
    throw make_invalid_field("task", "is missing; give the task that each run makes");

  const schema::TaskSpecT& spec = *settings.task->spec;
  const auto reject_if = [](bool is_set, std::string_view field) {
    if (is_set)
      throw make_invalid_field(fmt::format("task.{}", field),
                               "applies to one task, not to every run of a schedule; omit it");
  };
  reject_if(!spec.idempotency_key.empty(), "idempotency_key");
  reject_if(spec.run_at.has_value(), "run_at");
  reject_if(!spec.parent.empty(), "parent");
  reject_if(!spec.after.empty(), "after");
  reject_if(!spec.traceparent.empty(), "traceparent");
  // Viewers can read a schedule, and no erasure reaches it.
  const auto has_headers = [](const auto& task) { return !task->headers.empty(); };
  if (has_headers(settings.task) || std::ranges::any_of(settings.task->steps, has_headers))
    throw make_invalid_field("task.headers", "cannot be stored in a schedule; set the partner's headers");
}

void set_next_run(EntityState& state, std::optional<Timestamp> next) {
  state.expired = !next;
  state.next_run = state.suspended ? 0 : next.value_or(0);
}

std::optional<EntityChange> decide_put(const Entity* current, Entity requested, const std::string& by,
                                       Timestamp now) {
  if (current && is_child(*current)) {
    throw RequestError(
        ErrorKind::conflict, "child_schedule",
        fmt::format("{} is a child schedule; edit its parent, {}", current->name, current->schedule->parent));
  }
  check_schedule_name(requested);
  const schema::ScheduleT& settings = *requested.schedule;
  check_schedule(settings);
  if (current && has_same_settings(*current->schedule, settings)) return std::nullopt;

  requested.runtime_state = current ? clone(current->runtime_state) : std::make_unique<EntityState>();
  EntityState& state = *requested.runtime_state;
  if (!is_parent(requested)) state.excluded_nodes.clear();
  if (!current || !has_same_phase(*current->schedule, settings)) {
    state.first_run = settings.start.value_or(add_saturating(now, settings.interval_ms));
  }
  if (!current || !has_same_timing(*current->schedule, settings)) {
    set_next_run(state, find_first_run_after_put(settings, state, now));
  } else if (is_parent(*current) || is_parent(requested)) {
    // A parent never fires, so its own next run is as old as its last put.
    set_next_run(state, find_next_run_from_now(settings, state, now));
  }
  return make_change(ChangeType::put, requested, now, by);
}

std::optional<EntityChange> decide_suspend(const Entity& schedule, const std::string& by, Timestamp now) {
  check_not_expired(schedule);
  if (schedule.runtime_state->suspended) return std::nullopt;
  EntityChange change = make_change(ChangeType::suspend, schedule, now, by);
  change.entity->runtime_state->suspended = true;
  change.entity->runtime_state->next_run = 0;
  return change;
}

std::optional<EntityChange> decide_resume(const Entity& schedule, const std::string& by, Timestamp now) {
  if (!schedule.runtime_state->suspended) {
    check_not_expired(schedule);
    return std::nullopt;
  }
  EntityChange change = make_change(ChangeType::resume, schedule, now, by);
  EntityState& state = *change.entity->runtime_state;
  state.suspended = false;
  set_next_run(state, find_next_run_from_now(*schedule.schedule, state, now));
  return change;
}

std::optional<EntityChange> decide_child(const Entity& parent, const Entity* current, const std::string& node,
                                         bool is_parent_just_put, const std::string& by, Timestamp now) {
  Entity child = parent;
  child.name = parent.name + "@" + node;
  schema::ScheduleT& settings = *child.schedule;
  settings.parent = parent.name;
  settings.target = node;
  if (current && has_same_settings(*current->schedule, settings)) return std::nullopt;

  child.runtime_state = current ? clone(current->runtime_state) : std::make_unique<EntityState>();
  EntityState& state = *child.runtime_state;
  state.first_run = parent.runtime_state->first_run;
  if (!current) {
    state.suspended = parent.runtime_state->suspended;
    state.last_due = parent.runtime_state->last_due;
  }
  if (!current || !has_same_timing(*current->schedule, settings)) {
    const bool is_due = is_parent_just_put && parent.runtime_state->next_run > state.last_due;
    set_next_run(state,
                 is_due ? parent.runtime_state->next_run : find_next_run_from_now(settings, state, now));
  }
  return make_change(ChangeType::put, child, now, by);
}

}  // namespace waybill
