#include "tools/cli/command.hpp"

#include <algorithm>

#include "tools/cli/trace_environment.hpp"

namespace waybill::cli {

Command& Command::add_subcommand(std::string subcommand, std::string description) {
  return subcommands.emplace_back(Command{.name = std::move(subcommand), .summary = std::move(description)});
}

Command& Command::add_argument(std::string upper_case_name, std::string help, Cardinality count) {
  return add_option(std::move(upper_case_name), "", std::move(help), count);
}

Command& Command::add_option(std::string dashed_name, std::string value_name, std::string help,
                             Cardinality count) {
  parameters.push_back({std::move(dashed_name), std::move(value_name), std::move(help), count});
  return *this;
}

Command& Command::add_flag(std::string dashed_name, std::string help) {
  return add_option(std::move(dashed_name), "", std::move(help));
}

Command& Command::add_example(std::string line) {
  examples.push_back(std::move(line));
  return *this;
}

Command& Command::set_action(Action callback) {
  action = std::move(callback);
  return *this;
}

Command& Command::set_client_action(ClientAction callback) {
  add_flag("--json", "Print JSON");
  add_option("--domain", "NAME", "The domain (default: WAYBILL_DOMAIN)");
  add_option("--server", "URL", "The server (default: WAYBILL_URL, or http://127.0.0.1:7420)");
  add_option("--data", "DIR", "A local server's data directory, for the token if WAYBILL_TOKEN is not set");
  return set_action([callback = std::move(callback)](const Arguments& arguments) {
    client::ApiClient api(client::resolve_connection_options({.url = arguments.get_string("--server"),
                                                              .domain = arguments.get_string("--domain"),
                                                              .headers = read_trace_headers()},
                                                             arguments.get_string("--data", "waybill-data")));
    return callback(arguments, api);
  });
}

const Command* Command::find_subcommand(std::string_view subcommand) const {
  const auto found = std::ranges::find(subcommands, subcommand, &Command::name);
  return found == subcommands.end() ? nullptr : &*found;
}

Registration::Registration(Section section, void (*declare)(Command&)) {
  Command added;
  declare(added);
  for (Command& command : added.subcommands) command.section = section;
  program().subcommands.merge(added.subcommands,
                              [](const Command& a, const Command& b) { return a.section < b.section; });
}

Command& program() {
  static Command root{
      .name = "waybill",
      .summary = "waybill runs, retries and tracks jobs and deliveries.",
      .examples = {"waybill serve", "waybill work shout -- tr a-z A-Z",
                   "waybill submit shout '\"hello\"' --wait", "waybill submit --help", "waybill --version"}};
  return root;
}

}  // namespace waybill::cli
