// How a command of the `waybill` program is declared. Each file in this directory registers its own:
//
//   const Registration queue_commands(Section::deliveries, [](Command& program) {
//     Command& queue = program.add("queue", "Manage scheduled delivery queues");
//     queue.add("drain", "Attempt all that is queued")
//         .argument("NAME", "The queue")
//         .example("waybill queue drain nightly")
//         .set_client_action(drain_queue);
//   });
#pragma once

#include <functional>
#include <list>
#include <string>
#include <vector>

#include "tools/cli/arguments.hpp"
#include "tools/clients/cpp/core/api_client.hpp"

namespace waybill::cli {

/// The headings of `waybill --help`, in order.
enum class Section { server, tasks, deliveries, schedules, access, maintenance };

enum class Cardinality { one, optional, any, at_least_one };

struct Parameter {
  /// `--name` for an option or flag, `NAME` for an argument.
  std::string name;
  /// The placeholder for an option's value in the help text. Empty for a flag or an argument.
  std::string value_name;
  std::string help;
  Cardinality count = Cardinality::optional;

  bool is_argument() const { return !name.starts_with('-'); }
  bool is_repeatable() const { return count == Cardinality::any || count == Cardinality::at_least_one; }
  bool is_required() const { return count == Cardinality::one || count == Cardinality::at_least_one; }
};

/// An action returns the exit code. If it throws, the message goes to stderr and the exit code is 1.
using Action = std::function<int(const Arguments&)>;
using ClientAction = std::function<int(const Arguments&, client::ApiClient&)>;

struct Command {
  /// Returns the new subcommand. The other builder methods return this command.
  Command& add_subcommand(std::string subcommand, std::string description);
  /// Only the last argument may repeat.
  Command& add_argument(std::string upper_case_name, std::string help, Cardinality count = Cardinality::one);
  Command& add_option(std::string dashed_name, std::string value_name, std::string help,
                      Cardinality count = Cardinality::optional);
  Command& add_flag(std::string dashed_name, std::string help);
  Command& add_example(std::string line);
  Command& set_action(Action callback);
  /// Also adds --json, --domain, --server and --data.
  Command& set_client_action(ClientAction callback);

  const Command* find_subcommand(std::string_view subcommand) const;

  std::string name;
  std::string summary;
  Section section = Section::server;
  std::vector<Parameter> parameters;
  std::vector<std::string> examples;
  std::list<Command> subcommands;
  /// If the command has subcommands, this runs when none is specified.
  Action action;
};

struct Registration {
  Registration(Section section, void (*declare)(Command& program));
};

/// The root command, with every registered subcommand.
Command& program();

}  // namespace waybill::cli
