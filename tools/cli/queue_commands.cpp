#include <thread>

#include <fmt/core.h>

#include "events/support/json/writer.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/output.hpp"

namespace waybill::cli {
namespace {

/// The same exit code as `wait` uses for a FAILED task.
constexpr int drain_failed_exit_code = 3;

std::string make_queue_path(const Arguments& arguments) {
  return "/v1/queues/" + client::escape_path_segment(arguments.get_string("NAME"));
}

/// Such as "12 QUEUED, 3 DONE".
std::string format_queue_counts(const Arguments& arguments, client::ApiClient& api) {
  const client::Query filter{
      {"queue", arguments.get_string("NAME")},
      {"domain", api.connection().domain.empty() ? "default" : api.connection().domain}};
  std::string text;
  for (const auto& [status, count] : api.get("/v1/stats", filter)["status"].get_members()) {
    if (count.get_integer())
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count.get_integer(), status);
  }
  return text.empty() ? "no tasks" : text;
}

int add_queue(const Arguments& arguments, client::ApiClient& api) {
  std::string body;
  JsonWriter json(body);
  json.begin_object().member_if_set("zone", arguments.get_string("--zone"));
  if (arguments.has("--cron")) json.key("cron").string(arguments.get_string("--cron"));
  json.end_object();
  const json::SharedValue queue = api.put(make_queue_path(arguments), body);
  if (arguments.is_json_output()) return print_json(queue), 0;
  print_line(fmt::format("Saved the queue {}. {}.", queue["name"].get_text(),
                         queue["next_run"].is_null()
                             ? "It is drained on request, or by claims"
                             : "Its next drain is at " + queue["next_run"].get_text()));
  return 0;
}

int show_queue(const Arguments& arguments, client::ApiClient& api) {
  print_object(arguments, api.get(make_queue_path(arguments)));
  if (!arguments.is_json_output()) print_line("It has " + format_queue_counts(arguments, api) + ".");
  return 0;
}

/// Such as "3 DONE, 2 failed".
std::string format_drain_counts(const json::SharedValue& drain) {
  std::string text =
      fmt::format("{} DONE, {} failed", drain["succeeded"].get_integer(), drain["failed"].get_integer());
  if (const auto skipped = drain["skipped_partners"].get_integer())
    text += fmt::format(", {} held or blocked partner(s) skipped", skipped);
  return text;
}

int drain_queue(const Arguments& arguments, client::ApiClient& api) {
  const bool waits = arguments.has("--wait");
  json::SharedValue queue = api.post(make_queue_path(arguments) + "/drain", client::make_idempotent_body(),
                                     client::RetrySafety::safe);
  for (ProgressBar bar; waits && queue["draining"].is_true();) {
    bar.show(0, 0, format_drain_counts(queue["last_drain"]));
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    queue = api.get(make_queue_path(arguments));
  }
  const json::SharedValue drain = queue["last_drain"];
  const bool has_failed = waits && (drain["failed"].get_integer() || drain["skipped_partners"].get_integer());
  if (arguments.is_json_output()) {
    print_json(queue);
  } else if (queue["draining"].is_true()) {
    print_line(fmt::format("Draining the queue {}. It has {}.", queue["name"].get_text(),
                           format_queue_counts(arguments, api)));
  } else {
    print_line(fmt::format(
        "Drained the queue {}: {}.{}", queue["name"].get_text(), format_drain_counts(drain),
        queue["next_run"].is_null() ? "" : " Its next drain is at " + queue["next_run"].get_text() + "."));
  }
  return has_failed ? drain_failed_exit_code : 0;
}

const Registration queue_commands(Section::deliveries, [](Command& program) {
  Command& queue = program.add_subcommand("queue", "Manage scheduled delivery queues");
  const auto add_named_command = [&](std::string name, std::string summary) -> Command& {
    return queue.add_subcommand(std::move(name), std::move(summary)).add_argument("NAME", "The queue");
  };
  add_named_command("add", "Add a queue or replace its settings")
      .add_option("--cron", "EXPRESSION",
                  "Drain it when this matches (default: only on request, or by claims)")
      .add_option("--zone", "ZONE", "The IANA zone of the cron (default: UTC)")
      .add_example("waybill queue add nightly --cron '0 2 * * *' --zone Europe/Berlin")
      .set_client_action(add_queue);
  queue.add_subcommand("list", "List the queues")
      .add_example("waybill queue list")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        print_list(arguments, "queues", api.list("/v1/queues", "queues"),
                   {"name", "domain", "cron", "zone", "draining", "next_run", "last_run"});
        return 0;
      });
  add_named_command("show", "Show a queue, and count its tasks")
      .add_example("waybill queue show nightly")
      .set_client_action(show_queue);
  add_named_command("drain", "Make one attempt for each task that is queued now")
      .add_flag("--wait",
                "Wait for the drain to end; exit with 3 if an attempt failed or a partner was skipped")
      .add_example("waybill queue drain nightly --wait")
      .set_client_action(drain_queue);
  add_named_command("delete", "Delete a queue that no partner names")
      .add_example("waybill queue delete nightly")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        api.remove(make_queue_path(arguments));
        return print_deleted(arguments, "queue"), 0;
      });
});

}  // namespace
}  // namespace waybill::cli
