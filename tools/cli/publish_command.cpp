#include <algorithm>
#include <array>

#include "events/support/content_type.hpp"
#include "events/support/limits.hpp"
#include "tools/cli/input_file.hpp"
#include "tools/cli/task_options.hpp"
#include "tools/cli/tasks.hpp"
#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::cli {
namespace {

/// Each subscriber has its own retries and timeout, and a message has no relations.
void declare_message_options(Command& command) {
  constexpr auto names = std::to_array<std::string_view>(
      {"--attribute", "--delay", "--run-at", "--priority", "--mediation-key", "--origin", "--origin-link"});
  Command task_command;
  declare_task_options(task_command);
  for (const Parameter& parameter : task_command.parameters) {
    if (std::ranges::contains(names, parameter.name)) command.parameters.push_back(parameter);
  }
}

int publish_message(const Arguments& arguments, client::ApiClient& api) {
  const std::string path = arguments.get_string("FILE");
  std::string body;
  JsonWriter json(body);
  json.begin_object().key("type").string(arguments.get_string("TYPE"));
  json.key("idempotency_key").string(arguments.get_string("--key", client::generate_random_key()));
  write_task_options(json, arguments);
  const std::string content = read_input_file(path, limits::body_bytes_max);
  json.key("document").begin_object().member_if_set("id", arguments.get_string("--id"));
  json.key("content_type")
      .string(arguments.get_string("--content-type",
                                   path == "-" ? "application/json" : guess_content_type(path, content)));
  api::write_content_field(json, content);
  json.end_object().end_object();

  const json::SharedValue reply = api.post("/v1/messages", std::move(body), client::RetrySafety::safe);
  std::vector<std::string> ids;
  for (const json::SharedValue& id : reply["ids"].get_items()) ids.push_back(id.get_text());
  if (ids.empty()) print_error("no subscription matches the message, so it made no task");
  if (arguments.has("--wait") && !ids.empty()) return wait_for_tasks(arguments, api, ids);
  if (arguments.is_json_output()) return print_json(reply), 0;
  for (const std::string& id : ids) print_line(id);
  return 0;
}

const Registration publish_command(Section::deliveries, [](Command& program) {
  Command& publish =
      program.add_subcommand("publish", "Publish a message to its subscribers, and print the tasks' ids")
          .add_argument("TYPE", "The message's type, such as order.shipped")
          .add_argument("FILE", "Its document; - is standard input")
          .add_option("--id", "ID", "The document's id")
          .add_option("--content-type", "TYPE",
                      "Default: by the file's extension, and JSON for standard input")
          .add_option("--key", "KEY", "An idempotency key")
          .add_flag("--wait", "Wait for the outcomes, as `waybill wait` does");
  declare_message_options(publish);
  publish.add_example("waybill publish order.shipped order.json --attribute region=eu --key order-17")
      .add_example("make-report | waybill publish report.ready - --content-type text/csv --wait")
      .set_client_action(publish_message);
});

}  // namespace
}  // namespace waybill::cli
