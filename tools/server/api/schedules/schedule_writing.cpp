#include <algorithm>

#include "events/schedule/timetable.hpp"
#include "events/task/detail.hpp"
#include "projections/runtime/view_reader.hpp"
#include "tools/server/api/schedules/schedule_json.hpp"
#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::api {
namespace {

bool is_last_run_unfinished(const Entity& schedule, ViewReader& views) {
  for (auto id = parse_id(schedule.runtime_state->last_task); id;) {
    const auto task = views.find_task(*id);
    if (!task) return false;
    if (task->run_state != RunState::RESUBMITTED) return !is_final(task->status);
    id = parse_id(describe_task(views.frames(), *task, 0).resubmitted_as);
  }
  return false;
}

/// This machine may lack the time zone of a stored schedule.
std::string find_settings_error(const schema::ScheduleT& settings) try {
  can_become_due(settings);
  return {};
} catch (const RequestError& error) {
  return error.what();
}

void add_child_state(EntityState& sum, const EntityState& child) {
  if (child.next_run && (!sum.next_run || child.next_run < sum.next_run)) sum.next_run = child.next_run;
  if (child.last_run > sum.last_run)
    std::tie(sum.last_run, sum.last_task) = std::tie(child.last_run, child.last_task);
  if (child.skipped_at > sum.skipped_at) {
    std::tie(sum.skipped_at, sum.skip_reason) = std::tie(child.skipped_at, child.skip_reason);
  }
  sum.skipped += child.skipped;
}

void write_schedule_timing(JsonWriter& out, const schema::ScheduleT& settings) {
  const auto write_time = [&](std::string_view name, const auto& time) {
    time ? out.key(name).time(*time) : out.key(name).null();
  };
  const auto write_list = [&](std::string_view name, const std::vector<std::uint8_t>& list) {
    if (list.empty()) return;
    out.key(name).begin_array();
    for (const int value : list) out.number(value);
    out.end_array();
  };
  out.key("type").string(EnumNameScheduleType(settings.type));
  if (settings.at) write_time("at", settings.at);
  if (settings.interval_ms) out.key("interval_ms").number(settings.interval_ms);
  out.member_if_set("cron", settings.cron);
  write_list("minutes", settings.minutes);
  write_list("hours", settings.hours);
  write_list("days_of_month", settings.days_of_month);
  write_list("months", settings.months);
  write_list("days_of_week", settings.days_of_week);
  out.key("zone").string(settings.zone);
  write_time("start", settings.start);
  write_time("end", settings.end);
}

}  // namespace

ScheduleStatus::ScheduleStatus(const Entity& schedule, ViewReader* views)
    : entity_state(*schedule.runtime_state) {
  if (!is_parent(schedule)) {
    state = get_schedule_state(schedule, views && is_last_run_unfinished(schedule, *views));
    return;
  }
  if (views) children = views->list_schedule_children(schedule.domain, schedule.name);
  entity_state.next_run = 0;
  std::vector<ScheduleState> states;
  for (const Entity& child : children) {
    states.push_back(get_schedule_state(child, false));
    add_child_state(entity_state, *child.runtime_state);
  }
  state = aggregate_child_states(schedule, states);
}

void write_schedule_settings(JsonWriter& out, const schema::ScheduleT& settings) {
  out.key("description").string_or_null(settings.description);
  write_schedule_timing(out, settings);
  out.key("run_as").string_or_null(settings.run_as).key("target").string(settings.target);
  out.key("lateness_ms").number(settings.lateness_ms);
  out.key("lateness_action").string(EnumNameLatenessAction(settings.lateness_action));
  out.key("overlap").boolean(settings.overlap);
  write_submission(out.key("task"), *settings.task);
  out.key("parent").string_or_null(settings.parent);
}

void write_schedule_state(JsonWriter& out, ScheduleState state, const EntityState& entity_state) {
  const int index = static_cast<int>(state);
  out.key("state").string(schedule_state_names[index]).key("exec_state").number(std::min(index, 2));
  out.key("next_run").time_or_null(entity_state.next_run);
  out.key("last_run").time_or_null(entity_state.last_run);
  out.key("last_task").string_or_null(entity_state.last_task);
  out.key("skipped").number(static_cast<std::int64_t>(entity_state.skipped));
  out.key("skip_reason").string_or_null(entity_state.skip_reason);
}

void write_schedule(JsonWriter& out, const Entity& schedule, ViewReader* views) {
  const ScheduleStatus status(schedule, views);
  out.begin_object().key("name").string(schedule.name).key("domain").string(schedule.domain);
  write_schedule_settings(out, *schedule.schedule);
  write_schedule_state(out, status.state, status.entity_state);
  out.key("settings_error").string_or_null(find_settings_error(*schedule.schedule));
  out.key("children").begin_array();
  for (const Entity& child : status.children) write_schedule(out, child, views);
  out.end_array().key("created_at").time(schedule.created_at).key("updated_at").time(schedule.updated_at);
  out.end_object();
}

}  // namespace waybill::api
