#include "tools/cli/tasks.hpp"

#include <algorithm>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "events/support/json/names.hpp"

namespace waybill::cli {
namespace {

/// A function, since commands register during static initialization, in unspecified order.
std::vector<Parameter> get_task_filter_options() {
  return {
      {"--status", "STATUS", "Any of these, such as FAILED,ABORTED", Cardinality::any},
      {"--run-state", "STATE", "Any of these, such as INTERRUPTING", Cardinality::any},
      {"--service", "NAME", "Jobs of this service"},
      {"--partner", "NAME", "Deliveries to this partner, and documents from it"},
      {"--inbound", "", "Only documents that partners have sent"},
      {"--queue", "NAME", "Deliveries of this queue"},
      {"--schedule", "NAME", "Created by this schedule"},
      {"--document", "ID", "Deliveries of this document"},
      {"--idempotency-key", "KEY", "Submitted with this key"},
      {"--parent", "ID", "Children of this task"},
      {"--node", "NAME", "Last dispatched by this node"},
      {"--acknowledgement", "STATUS", "Any of these, such as REJECTED,OVERDUE or UNMATCHED",
       Cardinality::any},
      {"--long-running", "", "Only long-running tasks"},
      {"--was-aborted", "", "Only tasks that have lost an executor"},
      {"--created-after", "TIME", "An RFC 3339 time, or an age such as 2h"},
      {"--created-before", "TIME", "An RFC 3339 time, or an age such as 2h"},
      {"--ended-after", "TIME", "An RFC 3339 time, or an age such as 2h"},
      {"--ended-before", "TIME", "An RFC 3339 time, or an age such as 2h"},
      {"--message", "TEXT", "The last failure's message contains this, in any letter case"},
      {"--failure-group", "ID", "In this group of `waybill failures`"},
  };
}

std::string get_filter_value(const Parameter& option, const Arguments& arguments) {
  if (option.value_name.empty()) return "true";
  if (option.is_repeatable())
    return absl::StrReplaceAll(absl::StrJoin(arguments.get_all(option.name), ","), {{", ", ","}});
  return option.value_name == "TIME" ? format_time(arguments.get_time(option.name).value())
                                     : arguments.get_string(option.name);
}

std::string format_task_result(const json::SharedValue& task) {
  if (!task["erased_at"].is_null()) return "(erased)";
  if (const json::SharedValue acknowledgement = task["acknowledgement"]; !acknowledgement.is_null())
    return "acknowledgement " + acknowledgement["status"].get_text();
  const bool shows_output = task["status"].get_text() == "DONE" && !task["output"].is_null();
  return make_excerpt(task[shows_output ? "output" : "transport_message"].get_text());
}

}  // namespace

std::string make_task_path(const std::string& id) {
  if (id.empty()) throw UsageError("the task's id is empty");
  return "/v1/tasks/" + client::escape_path_segment(id);
}

bool has_ended(const json::SharedValue& task) {
  const std::string status = task["status"].get_text();
  return status == "DONE" || status == "FAILED" || status == "STOPPED" || status == "ABORTED";
}

std::string format_progress(const json::SharedValue& progress) {
  return progress["done"].get_text() +
         (progress["total"].is_null() ? "" : "/" + progress["total"].get_text());
}

std::string format_target(const json::SharedValue& task) {
  if (task["partner"].is_null()) return task["service"].get_text();
  return (task["inbound"].is_true() ? "from " : "to ") + task["partner"].get_text();
}

std::string format_event_detail(const json::SharedValue& event) {
  std::vector<std::string> parts;
  const auto add = [&](const char* field, const std::string& text) {
    if (!event[field].get_text().empty()) parts.push_back(text);
  };
  add("worker", "on " + event["worker"].get_text());
  add("acknowledgement", "acknowledgement " + event["acknowledgement"].get_text());
  add("message", event["message"].get_text());
  add("transport_time_ms", "took " + format_duration(event["transport_time_ms"].get_integer()));
  // A drain ignores the retry wait.
  add("wait_ms", event["queue"].is_null()
                     ? "retry in " + format_duration(event["wait_ms"].get_integer())
                     : "retry when the queue " + event["queue"].get_text() + " is drained");
  if (event["type"].get_text() == "Suspended")
    add("next_attempt_at", "until " + event["next_attempt_at"].get_text());
  add("progress", format_progress(event["progress"]));
  add("resubmitted_as", "as " + event["resubmitted_as"].get_text());
  add("child", "child " + event["child"].get_text());
  return absl::StrJoin(parts, "; ");
}

void print_task_table(const std::vector<json::SharedValue>& tasks, const std::vector<std::size_t>& indents) {
  const bool spans_domains = std::ranges::any_of(
      tasks, [](const json::SharedValue& task) { return task["domain"].get_text() != "default"; });
  std::vector<Row> rows;
  for (const json::SharedValue& task : tasks) {
    rows.push_back({std::string(indents.empty() ? 0 : 2 * indents[rows.size()], ' ') + task["id"].get_text(),
                    spans_domains ? task["domain"].get_text() : "", format_target(task),
                    task["status"].get_text(), task["run_state"].get_text(),
                    task["retries"].get_integer() > 0 ? task["retries"].get_text() : "",
                    format_progress(task["progress"]), task["created_at"].get_text().substr(0, 19) + "Z",
                    format_task_result(task)});
  }
  print_table({"ID", "DOMAIN", "TASK", "STATUS", "RUN STATE", "RETRIES", "PROGRESS", "CREATED", "RESULT"},
              rows);
}

Command& declare_task_filter(Command& command) {
  std::ranges::copy(get_task_filter_options(), std::back_inserter(command.parameters));
  return command.add_option("--attribute", "NAME=VALUE", "Has this attribute", Cardinality::any);
}

client::Query make_task_filter_query(const Arguments& arguments) {
  client::Query query;
  for (const Parameter& option : get_task_filter_options()) {
    if (!arguments.has(option.name)) continue;
    std::string field = option.name.substr(2);
    std::ranges::replace(field, '-', '_');
    query.emplace_back(field, get_filter_value(option, arguments));
  }
  for (const auto& [name, value] : arguments.get_pairs("--attribute"))
    query.emplace_back("attribute." + name, value);
  return query;
}

}  // namespace waybill::cli
