#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "events/calendar/zone.hpp"
#include "events/schedule/decide.hpp"
#include "events/support/json/writer.hpp"
#include "tools/cli/input_file.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/schedule_import_command.hpp"
#include "tools/cli/task_options.hpp"

namespace waybill::cli {
namespace {

constexpr const char* calendar_lists[] = {"minutes", "hours", "days_of_month", "months", "days_of_week"};

std::string make_option_name(std::string_view field) {
  return "--" + absl::StrReplaceAll(std::string(field), {{"_", "-"}});
}

std::string make_schedule_path(const Arguments& arguments) {
  return "/v1/schedules/" + client::escape_path_segment(arguments.get_string("NAME"));
}

Command& declare_timing(Command& command) {
  return command.add_option("--at", "TIME", "Run once, at this time")
      .add_option("--every", "DURATION", "Run repeatedly at this interval")
      .add_option("--cron", "EXPRESSION", "Run when this matches")
      .add_option("--minutes", "LIST", "Instead of --cron: 0 to 59, such as 0,30. All the lists must match")
      .add_option("--hours", "LIST", "0 to 23")
      .add_option("--days-of-month", "LIST", "1 to 31")
      .add_option("--months", "LIST", "1 to 12")
      .add_option("--days-of-week", "LIST", "1 (Sunday) to 7")
      .add_option("--zone", "ZONE",
                  "The IANA zone of the calendar, and of times with no offset (default: UTC)")
      .add_option("--start", "TIME", "No run is earlier. With --every, this is the first")
      .add_option("--end", "TIME", "No run is later");
}

void write_timing(JsonWriter& json, const Arguments& arguments) {
  bool has_calendar = arguments.has("--cron");
  for (const char* field : calendar_lists) {
    const std::string option = make_option_name(field);
    if (!arguments.has(option)) continue;
    has_calendar = true;
    json.key(field).begin_array();
    for (const auto item : absl::StrSplit(arguments.get_string(option), ',')) {
      int value = 0;
      if (!absl::SimpleAtoi(item, &value))
        throw UsageError(option + " takes numbers with commas, such as 1,15");
      json.number(value);
    }
    json.end_array();
  }
  const auto interval = arguments.get_duration("--every");
  if (arguments.has("--at") + interval.has_value() + has_calendar != 1) {
    throw UsageError("specify exactly one of --at, --every, --cron and --minutes");
  }
  json.key("type").string(has_calendar ? "complex" : interval ? "repeat" : "once");
  if (interval) json.key("interval_ms").number(*interval);
  for (const char* field : {"at", "cron", "zone", "start", "end"}) {
    if (const auto option = make_option_name(field); arguments.has(option))
      json.key(field).string(arguments.get_string(option));
  }
}

std::string format_zoned_time(const json::SharedValue& time, const std::string& zone) {
  const auto instant = parse_time(time.get_text());
  return instant ? format_time_in_zone(*instant, zone) : "";
}

std::string format_timing(const json::SharedValue& schedule) {
  if (!schedule["at"].is_null()) return "once";
  if (!schedule["interval_ms"].is_null())
    return "every " + format_duration(schedule["interval_ms"].get_integer());
  std::string text = schedule["cron"].get_text();
  for (const char* field : calendar_lists) {
    if (!schedule[field].is_null())
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", field, schedule[field].get_raw_json());
  }
  return text;
}

void print_schedule_table(const std::vector<json::SharedValue>& schedules) {
  std::vector<Row> rows;
  const auto add_row = [&](const json::SharedValue& schedule, const std::string& indent) {
    const json::SharedValue task = schedule["task"];
    const std::string domain = schedule["domain"].get_text(), target = schedule["target"].get_text();
    rows.push_back({indent + schedule["name"].get_text(), domain == "default" ? "" : domain,
                    schedule["state"].get_text(), format_timing(schedule),
                    format_zoned_time(schedule["next_run"], schedule["zone"].get_text()),
                    task["service"].get_text() + task["partner"].get_text(), target == "$any" ? "" : target,
                    schedule["skipped"].get_integer() ? schedule["skipped"].get_text() : "",
                    schedule["description"].get_text()});
  };
  for (const json::SharedValue& schedule : schedules) {
    add_row(schedule, "");
    for (const json::SharedValue& child : schedule["children"].get_items()) add_row(child, "  ");
  }
  print_table({"NAME", "DOMAIN", "STATE", "WHEN", "NEXT RUN", "TASK", "TARGET", "SKIPPED", "DESCRIPTION"},
              rows);
}

void print_next_runs(client::ApiClient& api, const json::SharedValue& schedule) {
  const auto next_run = parse_time(schedule["next_run"].get_text());
  if (!next_run)
    return print_line(fmt::format("It is {}, and has no next run.", schedule["state"].get_text()));
  std::string request;
  JsonWriter json(request);
  json.begin_object().key("start").time(*next_run).key("after").time(*next_run).key("count").number(4);
  for (const char* field : {"type", "at", "interval_ms", "cron", "zone", "end"})
    json.key(field).raw(schedule[field].get_raw_json());
  for (const char* field : calendar_lists) json.key(field).raw(schedule[field].get_raw_json());
  json.end_object();

  const std::string zone = schedule["zone"].get_text();
  print_line("Next runs:");
  print_line("  " + format_time_in_zone(*next_run, zone));
  for (const auto& run :
       api.post("/v1/schedules/preview", request, client::RetrySafety::safe)["next"].get_items()) {
    print_line("  " + format_zoned_time(run, zone));
  }
}

/// Only a warning, since the node may join later. Without it, a mistyped name would go unnoticed.
void warn_of_absent_target(client::ApiClient& api, const json::SharedValue& schedule) {
  const std::string target = schedule["target"].get_text();
  if (target == any_node || target == all_nodes) return;
  for (const json::SharedValue& node : api.get("/v1/nodes")["nodes"].get_items()) {
    const std::string url = node["address"].get_text();
    if (matches_node(target, node["name"].get_text(), url.substr(url.rfind('/') + 1))) return;
  }
  print_error(
      fmt::format("nothing runs until the node {} is live; `waybill nodes` lists those that are", target));
}

void write_scheduled_task(JsonWriter& json, const Arguments& arguments) {
  if (arguments.has("SERVICE") == arguments.has("--task"))
    throw UsageError("give either a SERVICE or --task");
  if (arguments.has("--task")) {
    json.raw(read_json_argument(arguments, "--task"));
    return;
  }
  json.begin_object().key("service").string(arguments.get_string("SERVICE"));
  if (arguments.has("INPUT")) json.key("input").raw(read_json_argument(arguments, "INPUT"));
  json.end_object();
}

int add_schedule(const Arguments& arguments, client::ApiClient& api) {
  std::string body;
  JsonWriter json(body);
  write_timing(json.begin_object(), arguments);
  for (const char* field : {"description", "run_as", "target", "lateness_action"}) {
    if (const auto option = make_option_name(field); arguments.has(option))
      json.key(field).string(arguments.get_string(option));
  }
  if (const auto lateness = arguments.get_duration("--lateness")) json.key("lateness_ms").number(*lateness);
  write_scheduled_task(json.key("overlap").boolean(arguments.has("--overlap")).key("task"), arguments);
  json.end_object();

  const json::SharedValue schedule = api.put(make_schedule_path(arguments), body);
  warn_of_absent_target(api, schedule);
  if (arguments.is_json_output()) return print_json(schedule), 0;
  print_line(fmt::format("Saved the schedule {}.", schedule["name"].get_text()));
  print_next_runs(api, schedule);
  return 0;
}

int list_schedules(const Arguments& arguments, client::ApiClient& api) {
  client::Query query;
  if (arguments.has("--state")) query.emplace_back("state", arguments.get_string("--state"));
  const auto schedules = api.list("/v1/schedules", "schedules", query);
  arguments.is_json_output() || schedules.empty() ? print_list(arguments, "schedules", schedules, {})
                                                  : print_schedule_table(schedules);
  return 0;
}

int show_schedule(const Arguments& arguments, client::ApiClient& api) {
  const json::SharedValue schedule = api.get(make_schedule_path(arguments));
  warn_of_absent_target(api, schedule);
  if (arguments.is_json_output()) return print_json(schedule), 0;
  std::string settings;
  JsonWriter json(settings);
  json.begin_object();
  for (const auto& [name, value] : schedule.get_members()) {
    if (name != "children") json.key(name).raw(value.get_raw_json());
  }
  json.end_object();
  print_object(arguments, json::SharedValue(settings));
  print_line("");
  print_next_runs(api, schedule);
  if (const auto children = schedule["children"].get_items(); !children.empty()) {
    print_line("");
    print_schedule_table(children);
  }
  return 0;
}

ClientAction make_schedule_action(std::string action) {
  return [action = std::move(action)](const Arguments& arguments, client::ApiClient& api) {
    const bool runs = action == "run";
    const json::SharedValue schedule =
        api.post(make_schedule_path(arguments) + "/" + action, runs ? client::make_idempotent_body() : "{}",
                 client::RetrySafety::safe);
    if (arguments.is_json_output()) return print_json(schedule), 0;
    runs ? print_line(schedule["last_task"].get_text()) : print_schedule_table({schedule});
    return 0;
  };
}

int delete_schedule(const Arguments& arguments, client::ApiClient& api) {
  api.remove(make_schedule_path(arguments));
  return print_deleted(arguments, "schedule"), 0;
}

int preview_runs(const Arguments& arguments, client::ApiClient& api) {
  std::string body;
  JsonWriter json(body);
  write_timing(json.begin_object(), arguments);
  if (const auto count = arguments.get_integer("--count")) json.key("count").number(*count);
  json.member_if_set("after", arguments.get_string("--after")).end_object();

  const json::SharedValue reply = api.post("/v1/schedules/preview", body, client::RetrySafety::safe);
  if (arguments.is_json_output()) return print_json(reply), 0;
  for (const auto& run : reply["next"].get_items())
    print_line(format_zoned_time(run, arguments.get_string("--zone")));
  if (reply["next"].get_items().empty()) print_line("It never runs.");
  return 0;
}

const Registration schedule_commands(Section::schedules, [](Command& program) {
  Command& schedule =
      program.add_subcommand("schedule", "Manage schedules, which create a task for each run");
  const auto add_named_command = [&](std::string name, std::string summary) -> Command& {
    return schedule.add_subcommand(std::move(name), std::move(summary)).add_argument("NAME", "The schedule");
  };
  declare_timing(
      add_named_command("add", "Add a schedule or replace its settings, and print its next runs")
          .add_argument("SERVICE", "The service of each run's job", Cardinality::optional)
          .add_argument("INPUT", "The job's input as JSON; @FILE reads a file", Cardinality::optional))
      .add_option("--task", "JSON",
                  "Instead of SERVICE: the complete task in the API's format; @FILE reads a file")
      .add_option("--description", "TEXT", "A description of the schedule")
      .add_option("--target", "NODE",
                  "A node's name or host:port, or '$all' for a run on each (default: any one)")
      .add_option("--lateness", "DURATION", "How overdue a run may be and still start (default: 1m)")
      .add_option("--lateness-action", "ACTION",
                  "Beyond --lateness: run (once; the default), skip or suspend")
      .add_flag("--overlap", "Start a run even while the last is unfinished")
      .add_option("--run-as", "USER", "The user whose permissions its tasks have")
      .add_example("waybill schedule add nightly report --cron '30 2 * * *' --zone Europe/Berlin")
      .add_example(R"(waybill schedule add poll fetch '{"mailbox":"orders"}' --every 5m)")
      .add_example("waybill schedule add launch announce --at '2027/03/14 09:00:00' --zone America/New_York")
      .set_client_action(add_schedule);
  schedule.add_subcommand("list", "List the schedules")
      .add_option("--state", "STATE", "Only schedules that are active, running, suspended or expired")
      .add_example("waybill schedule list --state suspended")
      .set_client_action(list_schedules);
  add_named_command("show", "Show a schedule and its next runs")
      .add_example("waybill schedule show nightly")
      .set_client_action(show_schedule);
  add_named_command("suspend", "Start no more runs")
      .add_example("waybill schedule suspend nightly")
      .set_client_action(make_schedule_action("suspend"));
  add_named_command("resume", "Resume from the next due time")
      .add_example("waybill schedule resume nightly")
      .set_client_action(make_schedule_action("resume"));
  add_named_command("run", "Start a run now, and print its task's id")
      .add_example("waybill wait $(waybill schedule run nightly)")
      .set_client_action(make_schedule_action("run"));
  add_named_command("delete", "Delete a schedule; its tasks stay")
      .add_example("waybill schedule delete nightly")
      .set_client_action(delete_schedule);
  declare_timing(schedule.add_subcommand("preview", "Print when a schedule would run"))
      .add_option("--after", "TIME", "Begin after this time (default: now)")
      .add_option("--count", "N", "How many runs (default: 5)")
      .add_example("waybill schedule preview --cron '0 9 * * MON#1' --zone Asia/Tokyo")
      .set_client_action(preview_runs);
  add_schedule_import_command(schedule);
});

}  // namespace
}  // namespace waybill::cli
