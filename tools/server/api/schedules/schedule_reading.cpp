#include <algorithm>

#include <fmt/core.h>

#include "events/calendar/fields.hpp"
#include "events/calendar/zone.hpp"
#include "events/schedule/timetable.hpp"
#include "events/support/buffers.hpp"
#include "tools/server/api/schedules/schedule_json.hpp"
#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::api {
namespace {

constexpr std::int64_t preview_count_default = 5;
constexpr std::int64_t preview_count_max = 1000;
constexpr std::size_t calendar_list_items_max = 1000;

std::optional<Timestamp> read_local_time(json::Value value, std::string_view zone) {
  if (!value) return std::nullopt;
  const auto time = parse_time_in_zone(value.get_string(), zone);
  if (!time)
    value.throw_invalid_value(
        "must be a time such as 2027-03-14T02:30:00Z, or 2027/03/14 02:30:00 in the zone");
  return time;
}

std::optional<Timestamp> read_stored_time(json::Value value, std::string_view zone) {
  const auto time = read_local_time(value, zone);
  if (time && *time < 0) value.throw_invalid_value("must be in 1970 or later");
  return time;
}

std::vector<std::uint8_t> read_calendar_list(json::Value list, int minimum, int maximum) {
  std::vector<std::uint8_t> values;
  if (!list) return values;
  for (const json::Value item : list.get_items(calendar_list_items_max))
    values.push_back(item.get_integer(minimum, maximum));
  if (values.empty()) list.throw_invalid_value("must not be empty; omit it to allow every value");
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

schema::ScheduleType read_schedule_type(json::Value type) {
  return static_cast<schema::ScheduleType>(type.get_choice_index({"once", "repeat", "complex"}));
}

schema::ScheduleT read_schedule_timing(json::Value body, schema::ScheduleType type) {
  schema::ScheduleT schedule;
  schedule.type = type;
  schedule.zone = body["zone"] ? normalize_zone_name(body["zone"].get_nonempty_string()) : "UTC";
  check_zone(schedule.zone);
  if (const auto at = read_stored_time(body["at"], schedule.zone)) schedule.at = *at;
  if (const auto start = read_stored_time(body["start"], schedule.zone)) schedule.start = *start;
  if (const auto end = read_stored_time(body["end"], schedule.zone)) schedule.end = *end;
  if (body["interval_ms"])
    schedule.interval_ms = body["interval_ms"].get_integer(schedule_interval_ms_min, timestamp_max);
  if (body["cron"]) schedule.cron = body["cron"].get_nonempty_string();
  schedule.minutes = read_calendar_list(body["minutes"], 0, 59);
  schedule.hours = read_calendar_list(body["hours"], 0, 23);
  schedule.days_of_month = read_calendar_list(body["days_of_month"], 1, 31);
  schedule.months = read_calendar_list(body["months"], 1, 12);
  schedule.days_of_week = read_calendar_list(body["days_of_week"], 1, 7);
  return schedule;
}

std::string_view read_schedule_target(json::Value value) {
  const std::string_view target = value ? value.get_name() : any_node;
  if (target.starts_with('$') && target != any_node && target != all_nodes) {
    value.throw_invalid_value("must be $any, $all, or a node's name or host:port");
  }
  return target;
}

}  // namespace

schema::ScheduleT read_schedule(json::Value body) {
  body.require_object(schedule_fields);
  schema::ScheduleT schedule = read_schedule_timing(body, read_schedule_type(body["type"]));
  if (body["description"]) schedule.description = body["description"].get_string(limits::message_bytes_max);
  if (body["run_as"]) schedule.run_as = body["run_as"].get_name();
  schedule.target = read_schedule_target(body["target"]);
  if (body["lateness_ms"]) schedule.lateness_ms = body["lateness_ms"].get_integer(0, timestamp_max);
  if (const auto action = body["lateness_action"]) {
    schedule.lateness_action =
        static_cast<schema::LatenessAction>(action.get_choice_index({"run", "skip", "suspend"}));
  }
  if (body["overlap"]) schedule.overlap = body["overlap"].get_boolean();
  schedule.task = std::make_unique<schema::SubmissionT>(read_submission(body["task"]));
  check_schedule(schedule);
  if (pack(schedule).size() > limits::entity_bytes_max) {
    throw make_too_large(
        fmt::format("task makes the schedule larger than {} bytes; pass a reference to the data instead",
                    limits::entity_bytes_max));
  }
  return schedule;
}

std::vector<Timestamp> preview_schedule(json::Value body, Timestamp now) {
  body.require_object({"type", "at", "interval_ms", "cron", "minutes", "hours", "days_of_month", "months",
                       "days_of_week", "zone", "start", "end", "after", "count"});
  const auto schedule = read_schedule_timing(
      body, body["type"] ? read_schedule_type(body["type"]) : schema::ScheduleType::complex);
  check_timing(schedule);
  if (const auto ambiguity = body["cron"] ? find_cron_ambiguity(schedule.cron) : std::nullopt) {
    body["cron"].throw_invalid_value(*ambiguity);
  }
  const Timestamp after = read_local_time(body["after"], schedule.zone).value_or(now);
  const std::size_t count =
      body["count"] ? body["count"].get_integer(1, preview_count_max) : preview_count_default;

  const Timetable times(schedule, schedule.start.value_or(add_saturating(after, schedule.interval_ms)));
  std::vector<Timestamp> runs;
  for (auto next = times.find_next_after(after); next && runs.size() < count;
       next = times.find_next_after(*next)) {
    runs.push_back(*next);
  }
  return runs;
}

}  // namespace waybill::api
