// Converts schedules from and to the API's JSON.
#pragma once

#include <vector>

#include "events/schedule/decide.hpp"
#include "events/support/json/value.hpp"
#include "events/support/json/writer.hpp"

namespace waybill {
class ViewReader;
}

namespace waybill::api {

/// In the order of ScheduleState.
inline constexpr std::string_view schedule_state_names[] = {"active", "running", "suspended", "expired"};

/// The fields of a PUT.
inline constexpr std::string_view schedule_fields[] = {
    "type",          "at",     "interval_ms",  "cron",        "minutes",         "hours",
    "days_of_month", "months", "days_of_week", "zone",        "start",           "end",
    "description",   "run_as", "target",       "lateness_ms", "lateness_action", "overlap",
    "task"};

/// Fills in the defaults, so that equivalent definitions compare equal. Throws a RequestError.
schema::ScheduleT read_schedule(json::Value body);
/// Returns the next due times of the schedule in `body`. Throws a RequestError.
std::vector<Timestamp> preview_schedule(json::Value body, Timestamp now);

/// The state of a schedule, derived from its entity, its tasks and its children.
struct ScheduleStatus {
  /// Without `views`, it is derived from the entity alone: it has no children, and is never `running`.
  ScheduleStatus(const Entity& schedule, ViewReader* views);

  std::vector<Entity> children;
  ScheduleState state;
  /// For a parent, the sum of its children's.
  EntityState entity_state;
};

/// Pass no `views` for a past version of a schedule, which the present tasks and children do not describe.
void write_schedule(JsonWriter& out, const Entity& schedule, ViewReader* views);
/// Both write some members of that object.
void write_schedule_settings(JsonWriter& out, const schema::ScheduleT& settings);
void write_schedule_state(JsonWriter& out, ScheduleState state, const EntityState& entity_state);

}  // namespace waybill::api
