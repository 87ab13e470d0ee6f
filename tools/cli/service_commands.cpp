// waybill service
#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include "events/task/state.hpp"
#include "tools/cli/dispatch_options.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/subscription_options.hpp"
#include "tools/cli/task_options.hpp"
#include "tools/server/api/accounts/service_json.hpp"

namespace waybill::cli {
namespace {

std::string make_service_path(const Arguments& arguments) {
  return "/v1/services/" + client::escape_path_segment(arguments.get_string("NAME"));
}

std::string parse_unset_field(std::string option) {
  absl::AsciiStrToLower(&option);
  std::ranges::replace(option, '-', '_');
  std::string field = option == "timeout" ? "timeout_ms" : option;
  if (std::ranges::contains(api::get_service_fields(), field)) return field;
  throw UsageError(
      fmt::format("--unset is '{}'; give one of {}", option, fmt::join(api::get_service_fields(), ", ")));
}

/// Returns an object with the fields to change. Null unsets a field.
json::SharedValue parse_service_changes(const Arguments& arguments) {
  if (arguments.has("--subscribe") && arguments.has("--unsubscribe"))
    throw UsageError("give either --subscribe or --unsubscribe");
  using Field = std::pair<std::string_view, std::string_view>;
  std::string text;
  JsonWriter json(text);
  json.begin_object();
  for (const auto& [option, field] :
       {Field{"--concurrency", "concurrency"}, {"--concurrency-per-key", "concurrency_per_key"}}) {
    if (const auto limit = arguments.get_integer(option, 1)) json.key(field).number(*limit);
  }
  if (arguments.has("--rate")) write_rate_option(json, arguments.get_string("--rate"));
  write_retry_options(json, arguments);
  if (const auto timeout = arguments.get_duration("--timeout")) json.key("timeout_ms").number(*timeout);
  for (const auto& [option, field] :
       {Field{"--on-abort", "on_abort"}, {"--kind", "kind"}, {"--interruption", "interruption"}}) {
    if (arguments.has(option)) json.key(field).string(arguments.get_string(option));
  }
  if (const auto threshold = arguments.get_integer("--threshold", 0))
    json.key("threshold").number(*threshold);
  if (const auto count = arguments.get_integer("--partitions", 1, shard_count_max))
    json.key("partitions").number(*count);
  if (arguments.has("--subscribe") || arguments.has("--unsubscribe"))
    json.key("subscriptions").raw(parse_subscription_option(arguments, "--subscribe"));
  for (const std::string& option : arguments.get_all("--unset")) json.key(parse_unset_field(option)).null();
  json.end_object();
  return json::SharedValue(text);
}

std::string make_service_body(const json::SharedValue& stored, const json::SharedValue& changes) {
  std::string body;
  JsonWriter json(body);
  json.begin_object();
  for (const std::string_view field : api::get_service_fields()) {
    json.key(field).raw(changes.has_member(field)
                            ? merge_setting(stored["effective"][field]["value"], changes[field])
                            : std::string(stored[field].get_raw_json()));
  }
  json.end_object();
  return body;
}

std::string format_service_setting(const std::string& name, const json::SharedValue& value) {
  if (name == "rate") return format_rate(value);
  return name == "timeout_ms" && !value.is_null() ? format_duration(value.get_integer()) : value.get_text();
}

std::string format_service_executors(const json::SharedValue& service) {
  std::vector<std::string> names;
  if (service["has_command"].is_true()) return "a command of the server";
  for (const json::SharedValue& worker : service["workers"].get_items()) names.push_back(worker.get_text());
  return absl::StrJoin(names, ", ");
}

std::int64_t count_service_jobs(const json::SharedValue& service, bool (*matches)(Status)) {
  std::int64_t count = 0;
  for (const Status status : schema::EnumValuesStatus())
    count += matches(status) ? service["counts"][get_status_name(status)].get_integer() : 0;
  return count;
}

int print_service(const Arguments& arguments, const json::SharedValue& service) {
  if (arguments.is_json_output()) return print_json(service), 0;
  std::vector<Row> rows;
  const auto add_row = [&](const std::string& label, const std::string& text) {
    if (!text.empty()) rows.push_back({label, text});
  };
  for (const char* field : {"name", "domain"}) add_row(field, service[field].get_text());
  add_row("state", service["held"].is_true() ? "HELD" : "active");
  for (const char* field : {"hold_reason", "hold_until", "partitions", "shards"})
    add_row(field, service[field].get_text());
  add_row("subscriptions", format_subscriptions(service["subscriptions"]));
  add_row("waiting", std::to_string(count_service_jobs(service, is_waiting)));
  add_row("running", std::to_string(count_service_jobs(service, is_active)));
  add_row("run by", format_service_executors(service));
  for (const auto& [name, setting] : service["effective"].get_members()) {
    if (setting["value"].is_null()) continue;
    add_row(
        name == "timeout_ms" ? "timeout" : name,
        fmt::format("{} ({})", format_service_setting(name, setting["value"]), setting["source"].get_text()));
  }
  print_table({"", ""}, rows);
  return 0;
}

int list_all_services(const Arguments& arguments, client::ApiClient& api) {
  client::Query query;
  if (arguments.has("--held")) query.emplace_back("held", "true");
  const auto services = api.list("/v1/services", "services", query);
  if (arguments.is_json_output() || services.empty())
    return print_list(arguments, "services", services, {}), 0;
  std::vector<Row> rows;
  for (const json::SharedValue& service : services) {
    const auto format_limit = [&](const std::string& name) {
      return format_service_setting(name, service["effective"][name]["value"]);
    };
    const std::string domain = service["domain"].get_text();
    const std::size_t worker_count = service["workers"].get_items().size();
    rows.push_back({service["name"].get_text(), domain == "default" ? "" : domain,
                    service["held"].is_true() ? "HELD" : "active",
                    std::to_string(count_service_jobs(service, is_waiting)),
                    std::to_string(count_service_jobs(service, is_active)),
                    service["has_command"].is_true() ? "command" : std::to_string(worker_count),
                    format_limit("concurrency"), format_limit("concurrency_per_key"), format_limit("rate"),
                    service["partitions"].get_integer() > 1 ? service["partitions"].get_text() : "",
                    format_subscriptions(service["subscriptions"]), service["hold_until"].get_text(),
                    service["hold_reason"].get_text()});
  }
  print_table({"NAME", "DOMAIN", "STATE", "WAITING", "RUNNING", "WORKERS", "CONCURRENCY", "PER KEY", "RATE",
               "PARTITIONS", "SUBSCRIPTIONS", "HELD UNTIL", "REASON"},
              rows);
  return 0;
}

int put_service(const Arguments& arguments, client::ApiClient& api) {
  const json::SharedValue changes = parse_service_changes(arguments);
  return print_service(arguments,
                       api.update(make_service_path(arguments), [&](const json::SharedValue& stored) {
                         return make_service_body(stored, changes);
                       }));
}

json::SharedValue post_service_action(const Arguments& arguments, client::ApiClient& api, const char* action,
                                      std::string body) {
  return api.post(make_service_path(arguments) + action, std::move(body), client::RetrySafety::safe);
}

int hold_service(const Arguments& arguments, client::ApiClient& api) {
  const json::SharedValue service = post_service_action(arguments, api, "/hold", make_hold_body(arguments));
  // A service needs no declaration, so the server also accepts a mistyped name.
  if (format_service_executors(service).empty() &&
      count_service_jobs(service, [](Status) { return true; }) == 0) {
    print_error(
        fmt::format("warning: service {} has no jobs, workers or command in domain {}; check its name with "
                    "`waybill service list`",
                    service["name"].get_text(), service["domain"].get_text()));
  }
  return print_service(arguments, service);
}

const Registration service_commands(Section::tasks, [](Command& program) {
  Command& service = program.add_subcommand("service", "Hold services, and manage their limits and defaults");
  const auto add_named_command = [&](std::string name, std::string summary) -> Command& {
    return service.add_subcommand(std::move(name), std::move(summary)).add_argument("NAME", "The service");
  };
  service.add_subcommand("list", "List the services that have settings, tasks or workers")
      .add_flag("--held", "Only held services")
      .add_example("waybill service list")
      .set_client_action(list_all_services);
  add_named_command("show", "Show a service's effective settings, and the source of each")
      .add_example("waybill service show report")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        return print_service(arguments, api.get(make_service_path(arguments)));
      });
  Command& put =
      add_named_command("put", "Change some settings. They override the server's configuration file")
          .add_option("--concurrency", "N", "Concurrent attempts")
          .add_option("--concurrency-per-key", "N", "Concurrent attempts for each fairness key")
          .add_option("--rate", "N/PERIOD", "At most N attempts in any PERIOD, such as 10/s");
  declare_retry_options(put);
  declare_subscribe_option(put)
      .add_flag("--unsubscribe", "Remove all of its subscriptions")
      .add_option("--timeout", "DURATION", "The default timeout of each attempt")
      .add_option("--on-abort", "RULE", "The default: stay or retry")
      .add_option("--kind", "KIND", "The default: process, action, agent, agent_action or transmission")
      .add_option("--interruption", "RULE", "The default: none, interruptible or resubmittable")
      .add_option("--threshold", "N", "The number of items that makes a job long-running")
      .add_option("--partitions", "COUNT", "The number of shards for its jobs; only while it has no tasks")
      .add_option("--unset", "SETTING", "Use the configuration file's value again, or the default",
                  Cardinality::any)
      .add_example("waybill service put report --concurrency 8 --concurrency-per-key 2")
      .add_example("waybill service put report --unset concurrency")
      .add_example("waybill service put invoice --subscribe 'order.* region=eu'")
      .add_example("waybill service put resize --partitions 8")
      .set_client_action(put_service);
  declare_hold_options(add_named_command("hold", "Start no new attempts; running ones finish"))
      .add_example("waybill service hold report --for 2h --reason 'database upgrade'")
      .set_client_action(hold_service);
  add_named_command("release", "End a hold")
      .add_example("waybill service release report")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        return print_service(arguments, post_service_action(arguments, api, "/release", "{}"));
      });
  add_named_command("delete", "Delete a service's stored settings")
      .add_example("waybill service delete resize")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        api.remove(make_service_path(arguments));
        return print_deleted(arguments, "service"), 0;
      });
});

}  // namespace
}  // namespace waybill::cli
