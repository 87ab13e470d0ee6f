#include "tools/cli/subscription_options.hpp"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "actors/executors/output_json.hpp"
#include "events/support/json/writer.hpp"

namespace waybill::cli {
namespace {

void write_condition_text(JsonWriter& json, std::string_view option, const std::string& conditions) {
  if (conditions.starts_with('{') && is_json_value(conditions)) {
    json.raw(conditions);
    return;
  }
  json.begin_object();
  for (const std::string& pair :
       std::vector<std::string>(absl::StrSplit(conditions, ' ', absl::SkipEmpty()))) {
    const std::size_t separator = pair.find('=');
    if (separator == pair.npos || pair.starts_with('{')) {
      throw UsageError(fmt::format(
          R"({} has '{}' after its pattern; write 'order.* region=eu', or 'order.* {{"name":"A B"}}')",
          option, conditions));
    }
    json.key(pair.substr(0, separator)).string(pair.substr(separator + 1));
  }
  json.end_object();
}

}  // namespace

Command& declare_subscribe_option(Command& command) {
  return command.add_option("--subscribe", "PATTERN",
                            "Receive these messages: 'order.*', or 'order.* region=eu'", Cardinality::any);
}

std::string parse_subscription_option(const Arguments& arguments, std::string_view option) {
  std::string text;
  JsonWriter json(text);
  json.begin_array();
  for (const std::string& value : arguments.get_all(option)) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(value, absl::MaxSplits(' ', 1));
    write_condition_text(json.begin_object().key("type").string(parts.first).key("attributes"), option,
                         parts.second);
    json.end_object();
  }
  json.end_array();
  return text;
}

std::string format_subscriptions(const json::SharedValue& subscriptions) {
  std::string text;
  for (const json::SharedValue& subscription : subscriptions.get_items()) {
    text.append(text.empty() ? "" : ", ").append(subscription["type"].get_text());
    for (const auto& [name, value] : subscription["attributes"].get_members())
      text += fmt::format(" {}={}", name, value.get_text());
  }
  return text;
}

}  // namespace waybill::cli
