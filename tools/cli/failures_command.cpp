// waybill failures.
#include <algorithm>
#include <iostream>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "tools/cli/tasks.hpp"

namespace waybill::cli {
namespace {

std::string quote_for_shell(const std::string& text) {
  const auto is_safe = [](char character) {
    return absl::ascii_isalnum(character) || std::string_view("_-.,:=+/@").contains(character);
  };
  return !text.empty() && std::ranges::all_of(text, is_safe)
             ? text
             : "'" + absl::StrReplaceAll(text, {{"'", R"('\'')"}}) + "'";
}

/// Returns the options that select the same tasks as the JSON `filter`.
std::string format_filter_options(const json::SharedValue& filter) {
  constexpr std::string_view attribute_field_prefix = "attribute.";
  std::string options;
  for (const auto& [field, value] : filter.get_members()) {
    const std::string name(field);
    if (name.starts_with(attribute_field_prefix)) {
      options += " --attribute " +
                 quote_for_shell(name.substr(attribute_field_prefix.size()) + "=" + value.get_text());
    } else {
      options += " --" + absl::StrReplaceAll(name, {{"_", "-"}}) +
                 (value.is_true() ? "" : " " + quote_for_shell(value.get_text()));
    }
  }
  return options;
}

void print_failure_group(const json::SharedValue& group) {
  const json::SharedValue example = group["example"];
  const std::string pattern = group["pattern"].get_text();
  print_line(fmt::format("{:>7}  {}", group["count"].get_text(), pattern.empty() ? "(no message)" : pattern));
  print_line(fmt::format("{:9}Newest:  {} ({}) {}", "", example["id"].get_text(), format_target(example),
                         example["message"].get_text()));
  const auto has_status = [&](const char* status) { return group["status"][status].get_integer() > 0; };
  const std::string options = format_filter_options(group["filter"]);
  if (has_status("FAILED") || has_status("ABORTED") || has_status("STOPPED"))
    print_line(fmt::format("{:9}Restart: waybill restart{}", "", options));
  if (has_status("PENDING") || has_status("HELD"))
    print_line(fmt::format("{:9}Retry:   waybill retry{}", "", options));
}

int list_failure_groups(const Arguments& arguments, client::ApiClient& api) {
  client::Query query = make_task_filter_query(arguments);
  query.emplace_back("limit", arguments.get_string("--limit", "20"));
  const json::SharedValue result = api.get("/v1/failures", query);
  if (arguments.is_json_output()) return print_json(result), 0;
  const std::vector<json::SharedValue> groups = result["groups"].get_items();
  for (const json::SharedValue& group : groups) print_failure_group(group);
  if (groups.empty()) std::cerr << "No failed task matches.\n";
  if (result["truncated"].is_true())
    std::cerr << fmt::format("These are the {} largest groups of {} tasks; --limit shows more.\n",
                             groups.size(), result["total"].get_text());
  return 0;
}

const Registration failures_command(Section::tasks, [](Command& program) {
  declare_task_filter(program.add_subcommand("failures", "Group FAILED and ABORTED tasks by their message"))
      .add_option("--limit", "N", "The maximum number of groups (default: 20)")
      .add_example("waybill failures --ended-after 2h")
      .add_example("waybill failures --service report --message timeout")
      .set_client_action(list_failure_groups);
});

}  // namespace
}  // namespace waybill::cli
