#include "tools/cli/task_options.hpp"

namespace waybill::cli {

void write_retry_options(JsonWriter& json, const Arguments& arguments) {
  const auto limit = arguments.get_integer("--retries", 0);
  const auto wait = arguments.get_duration("--retry-wait");
  const auto factor = arguments.get_number("--retry-factor");
  if (!limit && !wait && !factor) {
    json.member_if_set("retry", arguments.get_string("--retry"));
    return;
  }
  if (arguments.has("--retry"))
    throw UsageError("give either --retry, or --retries, --retry-wait and --retry-factor");
  json.key("retry").begin_object();
  if (limit) json.key("limit").number(*limit);
  if (wait) json.key("wait_ms").number(*wait);
  if (factor) json.key("factor").real(*factor);
  json.end_object();
}

void declare_retry_options(Command& command) {
  command.add_option("--retries", "N", "Attempts after the first (default: 5)")
      .add_option("--retry-wait", "DURATION", "The wait before the first retry (default: 300ms)")
      .add_option("--retry-factor", "X", "The multiplier for each subsequent wait (default: 1)")
      .add_option("--retry", "PRESET", "default, fa or webhook, instead of the three options above");
}

void declare_task_options(Command& command) {
  declare_retry_options(command);
  command.add_option("--delay", "DURATION", "Start no sooner than this from now")
      .add_option("--run-at", "TIME", "Start no sooner than this RFC 3339 time")
      .add_option("--priority", "N", "A higher priority is dispatched first")
      .add_option("--timeout", "DURATION", "The timeout of each attempt")
      .add_option("--mediation-key", "KEY", "Tasks with the same key run one at a time, in order")
      .add_option("--fairness-key", "KEY", "A service's jobs with different keys are dispatched round-robin")
      .add_option("--parent", "ID", "The parent task")
      .add_option("--after", "ID", "A task that must be DONE first", Cardinality::any)
      .add_option("--kind", "KIND", "process, action, agent, agent_action or transmission")
      .add_option("--items", "N", "The number of items that the task processes")
      .add_flag("--long-running", "List it as long-running from the start")
      .add_option("--interruption", "RULE", "none, interruptible or resubmittable")
      .add_option("--on-abort", "RULE", "stay or retry, when its executor is lost")
      .add_option("--attribute", "NAME=VALUE", "A searchable attribute", Cardinality::any)
      .add_option("--origin", "NAME", "The system that created the task")
      .add_option("--origin-link", "URL", "A link to the origin");
}

void write_task_options(JsonWriter& json, const Arguments& arguments) {
  using Field = std::pair<std::string_view, std::string_view>;
  write_retry_options(json, arguments);
  for (const auto& [option, field] : {Field{"--run-at", "run_at"},
                                      {"--mediation-key", "mediation_key"},
                                      {"--fairness-key", "fairness_key"},
                                      {"--parent", "parent"},
                                      {"--kind", "kind"},
                                      {"--interruption", "interruption"},
                                      {"--on-abort", "on_abort"}}) {
    if (arguments.has(option)) json.key(field).string(arguments.get_string(option));
  }
  if (const auto delay = arguments.get_duration("--delay")) json.key("delay_ms").number(*delay);
  if (const auto timeout = arguments.get_duration("--timeout")) json.key("timeout_ms").number(*timeout);
  if (const auto priority = arguments.get_integer("--priority")) json.key("priority").number(*priority);
  if (const auto items = arguments.get_integer("--items", 0)) json.key("items").number(*items);
  if (arguments.has("--long-running")) json.key("long_running").boolean(true);
  if (arguments.has("--after")) {
    json.key("after").begin_array();
    for (const std::string& id : arguments.get_all("--after")) json.string(id);
    json.end_array();
  }
  if (arguments.has("--attribute")) {
    json.key("attributes").begin_object();
    for (const auto& [name, value] : arguments.get_pairs("--attribute")) json.key(name).string(value);
    json.end_object();
  }
  if (arguments.has("--origin") || arguments.has("--origin-link")) {
    json.key("origin").begin_object().member_if_set("name", arguments.get_string("--origin"));
    json.member_if_set("link", arguments.get_string("--origin-link")).end_object();
  }
}

}  // namespace waybill::cli
