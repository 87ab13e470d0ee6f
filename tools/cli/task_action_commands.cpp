#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "events/support/json/writer.hpp"
#include "tools/cli/option_names.hpp"
#include "tools/cli/tasks.hpp"

namespace waybill::cli {
namespace {

int act_on_each_task(const Arguments& arguments, client::ApiClient& api, const std::string& action) {
  std::string body;
  JsonWriter json(body);
  json.begin_object().member_if_set("from_step", arguments.get_string("--from-step"));
  if (arguments.has("--force")) json.key("force").boolean(true);
  json.end_object();
  std::vector<json::SharedValue> changed;
  for (const std::string& id : arguments.get_all("ID")) {
    try {
      changed.push_back(api.post(make_task_path(id) + "/" + action, body));
    } catch (const RequestError& request_error) {
      const std::string message = describe_request_error(request_error, arguments);
      print_error(message.contains(id) ? message : id + ": " + message);
    }
  }
  std::vector<Row> rows;
  for (const json::SharedValue& task : changed) {
    if (arguments.is_json_output()) print_json(task);
    rows.push_back({task["id"].get_text(), task["status"].get_text(), task["run_state"].get_text(),
                    task["resubmitted_as"].get_text()});
  }
  if (!arguments.is_json_output()) print_table({"ID", "STATUS", "RUN STATE", "RESUBMITTED AS"}, rows);
  return changed.size() == arguments.get_all("ID").size() ? 0 : 1;
}

void print_erasure_state(const json::SharedValue& result) {
  if (result["unfinished"].get_integer() > 0) {
    std::vector<std::string> ids;
    for (const json::SharedValue& id : result["unfinished_ids"].get_items()) ids.push_back(id.get_text());
    print_line(fmt::format("{} not erased, because they have not ended: {}", result["unfinished"].get_text(),
                           fmt::join(ids, " ")));
  }
  if (result["state"].get_text() != "pending" || result["matched"].get_integer() == 0) return;
  print_line(
      result["due_by"].is_null()
          ? "The data is still on disk, most likely because a backup is reading it. The server erases it as "
            "soon as it can."
          : fmt::format("The data will be gone from the journal topic and from every running node by {}.",
                        result["due_by"].get_text()));
}

/// Sends a bulk operation whose body has `dry_run` and the members that `write` adds. Returns its result.
json::SharedValue act_in_bulk(const Arguments& arguments, client::ApiClient& api, const std::string& path,
                              std::string_view done, const std::function<void(JsonWriter&)>& write) {
  const bool dry_run = arguments.has("--dry-run");
  client::ApiRequest request{.method = "POST", .path = path, .idle_timeout_ms = 0};
  JsonWriter json(request.body);
  write(json.begin_object());
  if (arguments.has("--force")) json.key("force").boolean(true);
  json.key("dry_run").boolean(dry_run).end_object();
  json::SharedValue result = client::parse_response_body(api.send(request).body);
  if (arguments.is_json_output()) {
    print_json(result);
  } else {
    print_line(fmt::format("{} matched, {} {}{}", result["matched"].get_text(),
                           result[done == "erased" ? "erased" : "changed"].get_text(),
                           dry_run ? "would be " : "", done));
    print_erasure_state(result);
  }
  return result;
}

void write_task_filter(JsonWriter& json, const client::Query& filter) {
  json.key("filter").begin_object();
  for (const auto& [field, value] : filter) {
    json.key(field);
    if (field == "status" || field == "run_state") {
      json.begin_array();
      for (const auto& name : std::vector<std::string>(absl::StrSplit(value, ','))) json.string(name);
      json.end_array();
    } else {
      field == "long_running" || field == "was_aborted" || field == "inbound" ? json.boolean(true)
                                                                              : json.string(value);
    }
  }
  json.end_object();
}

client::Query get_filter_unless_ids(const Arguments& arguments, const std::string& action) {
  client::Query filter = make_task_filter_query(arguments);
  if (arguments.has("ID") != !filter.empty()) return filter;
  throw UsageError("give either ids, or a filter such as --service NAME; see waybill " + action + " --help");
}

json::SharedValue erase_matching_tasks(const Arguments& arguments, client::ApiClient& api,
                                       const client::Query& filter) {
  return act_in_bulk(arguments, api, "/v1/tasks/erase", "erased",
                     [&](JsonWriter& json) { write_task_filter(json, filter); });
}

/// Returns the counts of the matching tasks in each domain that `waybill tasks` would list.
std::vector<json::SharedValue> count_by_domain(client::ApiClient& api, client::Query filter) {
  filter.emplace_back("group_by", "domain");
  return api.get("/v1/stats", filter)["groups"].get_items();
}

bool erase_task_by_id(const Arguments& arguments, client::ApiClient& api, const std::string& id) {
  client::Query filter{{"id", id}};
  for (const json::SharedValue& group : count_by_domain(api, filter))
    filter.emplace_back("domain", group["domain"].get_text());
  const json::SharedValue result = erase_matching_tasks(arguments, api, filter);
  if (result["matched"].get_integer() == 0)
    print_error(fmt::format("there is no task {}; for an archived task of another domain, add --domain", id));
  return result["matched"].get_integer() > 0 && result["unfinished"].get_integer() == 0;
}

int erase_tasks(const Arguments& arguments, client::ApiClient& api) {
  const client::Query filter = get_filter_unless_ids(arguments, "erase");
  bool is_complete = true;
  for (const std::string& id : arguments.get_all("ID")) is_complete &= erase_task_by_id(arguments, api, id);
  if (filter.empty()) return is_complete ? 0 : 1;
  const bool has_no_domain = !arguments.has("--domain") && !std::getenv("WAYBILL_DOMAIN");
  // A list covers all of the caller's domains, but an erasure covers one.
  for (const json::SharedValue& group :
       has_no_domain ? count_by_domain(api, filter) : std::vector<json::SharedValue>()) {
    const std::string domain = group["domain"].get_text();
    if (domain == "default") continue;
    print_error(fmt::format(
        "tasks of domain {0} match too, and are not erased; repeat the command with --domain {0}", domain));
    is_complete = false;
  }
  return erase_matching_tasks(arguments, api, filter)["unfinished"].get_integer() == 0 && is_complete ? 0 : 1;
}

int act_on_tasks(const Arguments& arguments, client::ApiClient& api, const std::string& action) {
  const client::Query filter = get_filter_unless_ids(arguments, action);
  if (arguments.has("ID") && arguments.has("--dry-run")) {
    throw UsageError("--dry-run requires a filter; `waybill show ID` lists the actions that a task accepts");
  }
  if (arguments.has("--from-step") && arguments.get_string("--from-step").empty())
    throw UsageError("--from-step is empty");
  if (arguments.has("ID")) return act_on_each_task(arguments, api, action);
  if (arguments.has("--from-step")) throw UsageError("--from-step requires ids, and no filter");
  if (action == "interrupt" && arguments.has("--force"))
    throw UsageError("--force requires ids, and no filter");
  act_in_bulk(arguments, api, "/v1/tasks/" + action, action == "retry" ? "retried" : action + "ed",
              [&](JsonWriter& json) { write_task_filter(json, filter); });
  return 0;
}

int clean_up_tasks(const Arguments& arguments, client::ApiClient& api) {
  act_in_bulk(arguments, api, "/v1/cleanup", "removed", [&](JsonWriter& json) {
    json.key("older_than_ms").number(*arguments.get_duration("--older-than"));
  });
  return 0;
}

const Registration task_action_commands(Section::tasks, [](Command& program) {
  const auto add_bulk_action = [&](const std::string& action, std::string summary) -> Command& {
    return declare_task_filter(program.add_subcommand(action, std::move(summary)))
        .add_argument("ID", "The tasks, unless a filter selects them", Cardinality::any)
        .add_flag("--dry-run", "Only count what the filter would change")
        .add_example("waybill " + action + " \"$id\"")
        .set_client_action([action](const Arguments& arguments, client::ApiClient& api) {
          return action == "erase" ? erase_tasks(arguments, api) : act_on_tasks(arguments, api, action);
        });
  };
  add_bulk_action("interrupt", "Stop tasks and their descendants")
      .add_flag("--force", "Stop a waiting workflow without its compensation")
      .add_example("waybill interrupt --service report --long-running --dry-run");
  program.add_subcommand("resubmit", "Stop tasks, and queue a successor for each")
      .add_argument("ID", "The tasks", Cardinality::at_least_one)
      .add_example("waybill resubmit \"$id\"")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        return act_on_each_task(arguments, api, "resubmit");
      });
  add_bulk_action("restart", "Run ended tasks again, with fresh retries")
      .add_flag("--force", "DONE tasks too")
      .add_option("--from-step", "NAME", "Repeat this step of a workflow, and all later ones")
      .add_example("waybill restart --partner acme --status FAILED");
  add_bulk_action("retry", "End the retry wait of tasks now").add_example("waybill retry --service report");
  add_bulk_action("erase", "Erase the data of ended tasks for good, and keep the fact of each")
      .add_flag("--force", "Even if files of the archive are missing")
      .add_example("waybill erase --attribute customer=4711 --dry-run");
  program.add_subcommand("cleanup", "Remove ended tasks that nothing depends on")
      .add_option("--older-than", "DURATION", "Only tasks that ended at least this long ago",
                  Cardinality::one)
      .add_flag("--dry-run", "Only count them")
      .add_flag("--force", "Even if the domain has an archive and this server has none")
      .add_example("waybill cleanup --older-than 30d")
      .set_client_action(clean_up_tasks);
});

}  // namespace
}  // namespace waybill::cli
