#include <iostream>
#include <map>
#include <thread>

#include <fmt/format.h>
#include <unistd.h>

#include "events/support/json/names.hpp"
#include "events/support/json/writer.hpp"
#include "tools/cli/tasks.hpp"

namespace waybill::cli {
namespace {

int list_tasks(const Arguments& arguments, client::ApiClient& api) {
  if (arguments.has("--count")) {
    const json::SharedValue stats = api.get("/v1/stats", make_task_filter_query(arguments));
    print_object(arguments, arguments.is_json_output() ? stats : stats["status"]);
    return 0;
  }
  const std::size_t limit = arguments.get_integer("--limit", 1).value_or(100);
  // --json prints each task verbatim, so its members need no index.
  const json::Names opaque =
      arguments.is_json_output() ? json::Names(json::array_items) : json::payload_fields;
  auto tasks = api.list("/v1/tasks", "tasks", make_task_filter_query(arguments), limit + 1, opaque);
  const bool has_more = tasks.size() > limit;
  if (has_more) tasks.pop_back();
  arguments.is_json_output() || tasks.empty() ? print_list(arguments, "tasks", tasks, {})
                                              : print_task_table(tasks);
  if (has_more) std::cerr << "These are the newest " << limit << "; --limit shows more.\n";
  return 0;
}

void print_task_tree(const json::SharedValue& tree) {
  std::multimap<std::string, json::SharedValue> children;
  const std::vector<json::SharedValue> tasks = tree["tasks"].get_items();
  for (const json::SharedValue& task : tasks) children.emplace(task["parent"].get_text(), task);
  std::vector<json::SharedValue> ordered;
  std::vector<std::size_t> depths;
  const std::function<void(const json::SharedValue&, std::size_t)> add = [&](const auto& task,
                                                                             std::size_t depth) {
    ordered.push_back(task);
    depths.push_back(depth);
    for (auto [child, end] = children.equal_range(task["id"].get_text()); child != end; ++child) {
      add(child->second, depth + 1);
    }
  };
  add(tasks.at(0), 0);
  print_task_table(ordered, depths);
  if (tree["truncated"].is_true()) std::cerr << "There are more; `waybill tasks --parent ID` lists them.\n";
}

void print_attempt(const json::SharedValue& attempt) {
  const bool has_ended = !attempt["outcome"].is_null();
  print_line("");
  print_line(fmt::format("Attempt {}: {}", attempt["number"].get_text(),
                         has_ended ? attempt["outcome"].get_text() : "in progress"));
  std::vector<Row> rows;
  const auto add_row = [&](const std::string& label, const std::string& text) {
    if (!text.empty()) rows.push_back({"  " + label, text});
  };
  for (const char* field : {"started_at", "ended_at", "worker", "url", "status_code", "cause", "message"})
    add_row(field, attempt[field].get_text());
  for (const auto& [field, label] :
       {std::pair{"request_headers", "sent"}, {"response_headers", "received"}}) {
    for (const auto& [name, value] : attempt[field].get_members())
      add_row(label, fmt::format("{}: {}", name, value.get_text()));
  }
  add_row("output", make_excerpt(attempt["output"].get_text()));
  print_table({"", ""}, rows);
}

void print_task_with_attempts(const Arguments& arguments, const json::SharedValue& task,
                              const std::vector<json::SharedValue>& attempts) {
  if (!arguments.is_json_output()) {
    if (!task["erased_at"].is_null()) {
      print_line(fmt::format("This task's data was erased at {}.", task["erased_at"].get_text()));
      print_line("");
    }
    print_object(arguments, task);
    for (const json::SharedValue& attempt : attempts) print_attempt(attempt);
    return;
  }
  std::string text;
  JsonWriter json(text);
  json.begin_object();
  for (const auto& [name, value] : task.get_members()) json.key(name).raw(value.get_raw_json());
  json.key("attempts").begin_array();
  for (const json::SharedValue& attempt : attempts) json.raw(attempt.get_raw_json());
  json.end_array().end_object();
  print_json_text(text);
}

int show_task(const Arguments& arguments, client::ApiClient& api) {
  const std::string path = make_task_path(arguments.get_string("ID"));
  if (arguments.has("--tree")) {
    const json::SharedValue tree = api.get(path + "/tree");
    arguments.is_json_output() ? print_json(tree) : print_task_tree(tree);
  } else {
    const json::SharedValue task = api.get(path);
    print_task_with_attempts(arguments, task, api.list(path + "/attempts", "attempts"));
  }
  return 0;
}

int show_history(const Arguments& arguments, client::ApiClient& api) {
  const auto events = api.list(make_task_path(arguments.get_string("ID")) + "/events", "events");
  std::vector<Row> rows;
  for (const json::SharedValue& event : events) {
    rows.push_back({event["seq"].get_text(), event["at"].get_text(), event["type"].get_text(),
                    event["status"].get_text(), event["by"].get_text(), format_event_detail(event)});
  }
  arguments.is_json_output() ? print_list(arguments, "events", events, {})
                             : print_table({"SEQ", "AT", "EVENT", "STATUS", "BY", "DETAIL"}, rows);
  return 0;
}

int show_log(const Arguments& arguments, client::ApiClient& api) {
  const std::string path = make_task_path(arguments.get_string("ID"));
  for (std::string from = "0";; std::this_thread::sleep_for(std::chrono::milliseconds(250))) {
    // The status is read first, so that the last read of the log follows the task's end.
    const bool last = !arguments.has("--follow") || has_ended(api.get(path));
    client::Response response = api.send({.path = path + "/log", .query = {{"from", from}}});
    from = response.headers["waybill-log-offset"];
    if (!arguments.is_json_output()) {
      std::cout << (isatty(STDOUT_FILENO) ? sanitize_for_terminal(response.body, "\n\t") : response.body);
    } else if (last || !response.body.empty()) {
      std::string line;
      JsonWriter(line).begin_object().key("log").string(response.body).end_object();
      print_json_text(line);
    }
    if (!std::cout.flush() || last) return 0;
  }
}

const Registration task_query_commands(Section::tasks, [](Command& program) {
  declare_task_filter(program.add_subcommand("tasks", "List tasks, newest first"))
      .add_option("--limit", "N", "The maximum number of tasks (default: 100)")
      .add_flag("--count", "Count them by status instead")
      .add_example("waybill tasks --status FAILED,ABORTED --created-after 2h")
      .add_example("waybill tasks --long-running --run-state RUNNING")
      .set_client_action(list_tasks);
  program.add_subcommand("show", "Show a task, and what each attempt sent and received")
      .add_argument("ID", "The task")
      .add_flag("--tree", "Show its ancestors and their descendants")
      .add_example("waybill show \"$id\" --json | jq .output")
      .set_client_action(show_task);
  program.add_subcommand("history", "Show a task's events")
      .add_argument("ID", "The task")
      .add_example("waybill history \"$id\"")
      .set_client_action(show_history);
  program.add_subcommand("logs", "Print a task's log")
      .add_argument("ID", "The task")
      .add_flag("--follow", "Keep printing until the task has ended")
      .add_example("waybill logs \"$id\" --follow")
      .set_client_action(show_log);
});

}  // namespace
}  // namespace waybill::cli
