#include "tools/cli/input_file.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/task_file.hpp"
#include "tools/cli/task_options.hpp"
#include "tools/cli/tasks.hpp"

namespace waybill::cli {
namespace {

std::string serialize_job(const Arguments& arguments, std::string_view input, std::string_view key = {}) {
  std::string task;
  JsonWriter json(task);
  json.begin_object()
      .key("service")
      .string(arguments.get_string("SERVICE"))
      .member_if_set("idempotency_key", key);
  if (!input.empty()) json.key("input").raw(input);
  write_task_options(json, arguments);
  json.end_object();
  return task;
}

int submit_one_job(const Arguments& arguments, client::ApiClient& api) {
  if (!arguments.has("SERVICE")) throw UsageError("give a SERVICE, or --file; see waybill submit --help");
  const std::string key = arguments.get_string("--key");
  const json::SharedValue task =
      api.post("/v1/tasks", serialize_job(arguments, read_json_argument(arguments, "INPUT"), key),
               key.empty() ? client::RetrySafety::unsafe : client::RetrySafety::safe);
  if (arguments.has("--wait")) return wait_for_tasks(arguments, api, {task["id"].get_text()});
  arguments.is_json_output() ? print_json(task) : print_line(task["id"].get_text());
  return 0;
}

int submit_many_tasks(const Arguments& arguments, client::ApiClient& api) {
  if (arguments.has("INPUT")) throw UsageError("give either INPUT or --file");
  const bool lines_are_inputs = arguments.has("SERVICE");
  if (!lines_are_inputs && serialize_job(arguments, "") != serialize_job({}, "")) {
    throw UsageError(
        "without a SERVICE each line or item is a complete task; put the settings there, not in options");
  }
  const std::vector<std::string> ids = submit_file(arguments, api, [&](std::string_view line) {
    return lines_are_inputs ? serialize_job(arguments, line) : std::string(line);
  });
  if (arguments.has("--wait")) return wait_for_tasks(arguments, api, ids);
  if (arguments.is_json_output()) {
    std::string reply;
    JsonWriter json(reply);
    json.begin_object().key("ids").begin_array();
    for (const std::string& id : ids) json.string(id);
    json.end_array().end_object();
    print_json_text(reply);
  } else {
    for (const std::string& id : ids) print_line(id);
  }
  return 0;
}

int submit_tasks(const Arguments& arguments, client::ApiClient& api) {
  if (arguments.has("--key") && arguments.get_string("--key").empty())
    throw UsageError("--key must not be empty");
  return arguments.has("--file") ? submit_many_tasks(arguments, api) : submit_one_job(arguments, api);
}

const Registration submit_command(Section::tasks, [](Command& program) {
  Command& submit =
      program.add_subcommand("submit", "Submit a job, or a file of tasks, and print the ids")
          .add_argument("SERVICE", "The service that runs the job", Cardinality::optional)
          .add_argument("INPUT", "Its input as JSON; @FILE reads a file, and - standard input",
                        Cardinality::optional)
          .add_option("--file", "FILE",
                      "JSON Lines or a JSON array: tasks, or with SERVICE inputs; - is standard input")
          .add_option("--key", "KEY", "An idempotency key. With --file, the Nth task gets KEY/N")
          .add_flag("--wait", "Wait for the outcome, as `waybill wait` does");
  declare_task_options(submit);
  submit.add_example(R"(waybill submit report '{"month":"2027-01"}' --wait)")
      .add_example("waybill submit report @input.json --delay 5m --retries 3 --retry-wait 10s")
      .add_example("waybill submit --file tasks.jsonl --key import-17")
      .add_example("seq 1000 | waybill submit resize --file -")
      .set_client_action(submit_tasks);
});

}  // namespace
}  // namespace waybill::cli
