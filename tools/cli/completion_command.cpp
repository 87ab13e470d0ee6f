#include <algorithm>
#include <iostream>

#include "tools/cli/command.hpp"
#include "tools/cli/output.hpp"

namespace waybill::cli {
namespace {

constexpr std::string_view bash_completion = R"(_waybill() {
  mapfile -t COMPREPLY < <("$1" completion words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _waybill waybill
)";

/// Completes the last word. If nothing is printed, the shell completes file names.
int print_completions(const Arguments& arguments) {
  std::vector<std::string> preceding_words = arguments.get_all("WORD");
  const std::string prefix = preceding_words.back();
  preceding_words.pop_back();
  if (std::ranges::contains(preceding_words, "--")) return 0;
  const Command* command = &program();
  for (const std::string& word : preceding_words) {
    if (const Command* subcommand = command->find_subcommand(word)) command = subcommand;
  }
  for (const Command& subcommand : command->subcommands) {
    if (subcommand.name.starts_with(prefix)) print_line(subcommand.name);
  }
  for (const Parameter& parameter : command->parameters) {
    if (prefix.starts_with('-') && parameter.name.starts_with(prefix)) print_line(parameter.name);
  }
  return 0;
}

const Registration completion_command(Section::maintenance, [](Command& program) {
  Command& completion = program.add_subcommand("completion", "Complete commands and options in a shell");
  completion.add_subcommand("bash", "Print the script for bash")
      .add_example("source <(waybill completion bash)")
      .set_action([](const Arguments&) {
        std::cout << bash_completion;
        return 0;
      });
  completion.add_subcommand("words", "Print the completions of the last word")
      .add_argument("WORD", "The command line so far, after --", Cardinality::at_least_one)
      .add_example("waybill completion words -- tasks --st")
      .set_action(print_completions);
});

}  // namespace
}  // namespace waybill::cli
