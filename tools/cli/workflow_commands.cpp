#include <fmt/core.h>

#include "actors/executors/output_json.hpp"
#include "events/support/json/names.hpp"
#include "events/task/workflow_json.hpp"
#include "tools/cli/tasks.hpp"

namespace waybill::cli {
namespace {

int send_signal(const Arguments& arguments, client::ApiClient& api) {
  std::string body;
  JsonWriter json(body);
  json.begin_object().key("name").string(arguments.get_string("NAME"));
  json.key("idempotency_key").string(arguments.get_string("--key", client::generate_random_key()));
  if (arguments.has("PAYLOAD")) {
    const std::string payload = arguments.get_string("PAYLOAD");
    if (!is_json_value(payload))
      throw UsageError("PAYLOAD must be JSON; text needs quotes of its own, as in '\"yes\"'");
    json.key("payload").raw(payload);
  }
  json.end_object();
  const json::SharedValue result =
      api.post(make_task_path(arguments.get_string("ID")) + "/signals", body, client::RetrySafety::safe);
  arguments.is_json_output() ? print_json(result)
                             : print_line(fmt::format("Stored as event {} of task {}.",
                                                      result["seq"].get_text(), result["task"].get_text()));
  return 0;
}

Row make_entry_row(const json::SharedValue& entry) {
  const bool is_signal = entry["type"].get_text() == "signal";
  return {entry["seq"].get_text(),
          format_time(entry["at"].get_integer()),
          entry["name"].get_text(),
          is_signal ? "signal" : entry["kind"].get_text(),
          is_signal ? "received" : entry["status"].get_text(),
          entry.has_member("until") ? format_time(entry["until"].get_integer()) : "",
          entry["task"].get_text(),
          make_excerpt(entry["value"].get_text())};
}

int show_checkpoints(const Arguments& arguments, client::ApiClient& api) {
  const std::string path = make_task_path(arguments.get_string("ID")) + "/checkpoints";
  std::map<std::int64_t, json::SharedValue> entries_by_seq;
  for (std::string after = "0"; !after.empty();) {
    const json::SharedValue page = client::parse_response_body(
        api.send({.path = path, .query = {{"after", after}}}).body, workflow_payload_fields);
    for (const char* member : {"checkpoints", "signals"}) {
      for (const json::SharedValue& entry : page[member].get_items())
        entries_by_seq[entry["seq"].get_integer()] = entry;
    }
    after = page["next"].get_text();
  }
  std::vector<json::SharedValue> entries;
  std::vector<Row> rows;
  for (const auto& [seq, entry] : entries_by_seq) rows.push_back(make_entry_row(entries.emplace_back(entry)));
  arguments.is_json_output() || entries.empty()
      ? print_list(arguments, "entries", entries, {})
      : print_table({"SEQ", "AT", "NAME", "KIND", "STATUS", "UNTIL", "CHILD", "VALUE"}, rows);
  return 0;
}

const Registration workflow_commands(Section::tasks, [](Command& program) {
  program.add_subcommand("signal", "Send a signal to a workflow")
      .add_argument("ID", "The workflow's task")
      .add_argument("NAME", "The signal's name")
      .add_argument("PAYLOAD", "JSON for the workflow", Cardinality::optional)
      .add_option("--key", "KEY", "A repeat with this idempotency key counts once")
      .add_example(R"(waybill signal "$id" approval '{"by":"ann"}')")
      .set_client_action(send_signal);
  program.add_subcommand("checkpoints", "Show a workflow's stored steps and signals")
      .add_argument("ID", "The workflow's task")
      .add_example("waybill checkpoints \"$id\"")
      .set_client_action(show_checkpoints);
});

}  // namespace
}  // namespace waybill::cli
