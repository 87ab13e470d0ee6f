#include "tools/cli/help.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "events/support/json/names.hpp"

namespace waybill::cli {
namespace {

std::string format_parameter(const Parameter& parameter) {
  return parameter.name + (parameter.value_name.empty() ? "" : " " + parameter.value_name) +
         (parameter.is_repeatable() ? "..." : "");
}

}  // namespace

std::string format_usage(const Command& command, const std::string& path) {
  std::string line = path;
  if (!command.subcommands.empty()) line += command.action ? " [COMMAND]" : " COMMAND";
  if (!std::ranges::all_of(command.parameters, &Parameter::is_argument)) line += " [OPTIONS]";
  for (const Parameter& parameter : command.parameters) {
    if (parameter.is_required()) {
      line += " " + format_parameter(parameter);
    } else if (parameter.is_argument()) {
      line += " [" + format_parameter(parameter) + "]";
    }
  }
  return line;
}

std::string format_help(const Command& command, const std::string& path) {
  static constexpr std::string_view sections[] = {"Server",    "Tasks",  "Deliveries",
                                                  "Schedules", "Access", "Maintenance"};
  std::string text = fmt::format("{}\n\nUsage: {}\n", command.summary, format_usage(command, path));
  std::string_view heading;
  const auto add = [&](std::string_view section_heading, const std::string& line) {
    if (std::exchange(heading, section_heading) != section_heading)
      text += fmt::format("\n{}:\n", section_heading);
    text += "  " + line + "\n";
  };
  for (const Command& subcommand : command.subcommands) {
    add(&command == &program() ? sections[static_cast<int>(subcommand.section)] : "Commands",
        fmt::format("{:12} {}", subcommand.name, subcommand.summary));
  }
  for (const bool arguments : {true, false}) {
    for (const Parameter& parameter : command.parameters) {
      if (parameter.is_argument() != arguments) continue;
      add(arguments ? "Arguments" : "Options",
          fmt::format("{:26} {}", format_parameter(parameter), parameter.help));
    }
  }
  for (const std::string& example : command.examples) add("Examples", example);
  for (const Command& subcommand : command.subcommands) {
    if (command.examples.empty() && !subcommand.examples.empty())
      add("Examples", subcommand.examples.front());
  }
  return text;
}

std::string suggest_word(const Command& command, const std::string& word) {
  std::vector<std::string_view> known;
  if (word.starts_with('-')) {
    for (const Parameter& parameter : command.parameters) {
      if (!parameter.is_argument()) known.push_back(parameter.name);
    }
    known.push_back("--help");
  } else {
    for (const Command& subcommand : command.subcommands) known.push_back(subcommand.name);
  }
  return format_suggestion(word, known);
}

}  // namespace waybill::cli
