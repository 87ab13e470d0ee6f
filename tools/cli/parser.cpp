#include "tools/cli/parser.hpp"

#include <algorithm>
#include <iostream>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "tools/cli/help.hpp"
#include "tools/cli/option_names.hpp"

namespace waybill::cli {
namespace {

using TokenList = std::vector<std::string>;

/// Removes the subcommand names from `tokens` and appends them to `path`.
const Command& resolve_subcommand(const Command& command, TokenList& tokens, std::string& path) {
  auto token = tokens.begin();
  // The options common to all client commands may precede the subcommand.
  while (token != tokens.end() && token->starts_with('-')) {
    const bool takes_value = *token == "--domain" || *token == "--server" || *token == "--data";
    if (!takes_value && *token != "--json" && token->find('=') == token->npos) return command;
    token += takes_value && token + 1 != tokens.end() ? 2 : 1;
  }
  if (command.subcommands.empty() || token == tokens.end()) return command;
  const Command* next = command.find_subcommand(*token);
  if (!next) {
    if (std::ranges::any_of(command.parameters, &Parameter::is_argument)) return command;
    throw UsageError("there is no command '" + path + " " + *token + "'; " + suggest_word(command, *token));
  }
  path += " " + *token;
  tokens.erase(token);
  return resolve_subcommand(*next, tokens, path);
}

/// CLI11 sees only options: it would split an argument such as [1,2] at the comma.
TokenList parse_options(const Command& command, TokenList tokens, const std::string& path,
                        Arguments& arguments) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const Parameter& parameter : command.parameters) {
    if (parameter.is_argument()) continue;
    CLI::Option* option = parameter.value_name.empty() ? app.add_flag(parameter.name)->disable_flag_override()
                                                       : app.add_option(parameter.name);
    option->take_all();
  }
  std::ranges::reverse(tokens);
  try {
    app.parse(tokens);
  } catch (const CLI::ParseError& error) {
    throw UsageError(std::string(error.what()) + "; see " + path + " --help");
  }
  for (const Parameter& parameter : command.parameters) {
    if (parameter.is_argument()) continue;
    const TokenList& values = arguments.values[parameter.name] = app.get_option(parameter.name)->results();
    if (values.size() > 1 && !parameter.is_repeatable() && !parameter.value_name.empty())
      throw UsageError(parameter.name + " may be given only once");
  }
  const TokenList positionals = app.remaining();
  for (const std::string& token : positionals) {
    if (token.size() < 2 || token[0] != '-' || std::isdigit(static_cast<unsigned char>(token[1]))) continue;
    const std::string name = token.substr(0, token.find('='));
    const bool runs_program = std::ranges::contains(command.parameters, "COMMAND", &Parameter::name);
    throw UsageError("'" + path + "' has no option " + name + "; " + suggest_word(command, name) +
                     (runs_program ? "\nIf the option is for COMMAND, put -- before COMMAND." : ""));
  }
  return positionals;
}

Arguments parse_arguments(const Command& command, const TokenList& tokens, const TokenList& literal,
                          const std::string& path) {
  Arguments arguments;
  TokenList positionals = parse_options(command, tokens, path, arguments);
  positionals.insert(positionals.end(), literal.begin(), literal.end());
  auto next = positionals.begin();
  for (const Parameter& parameter : command.parameters) {
    if (parameter.is_argument() && next != positionals.end()) {
      const auto end = parameter.is_repeatable() ? positionals.end() : next + 1;
      arguments.values[parameter.name].assign(next, end);
      next = end;
    }
    if (parameter.is_required() && !arguments.has(parameter.name)) {
      throw UsageError(parameter.name + " is missing; usage: " + format_usage(command, path));
    }
  }
  if (next != positionals.end())
    throw UsageError("'" + *next + "' is an unexpected argument; usage: " + format_usage(command, path));
  return arguments;
}

}  // namespace

int parse_and_run(const Command& root, TokenList tokens) {
  if (tokens == TokenList{"--version"}) {
    std::cout << "waybill " WAYBILL_VERSION "\n";
    return 0;
  }
  const auto dashes = std::ranges::find(tokens, "--");
  const TokenList literal(dashes + (dashes == tokens.end() ? 0 : 1), tokens.end());
  tokens.erase(dashes, tokens.end());
  bool is_help_requested = std::erase(tokens, "--help") + std::erase(tokens, "-h") > 0;
  if (!tokens.empty() && tokens.front() == "help") {
    tokens.erase(tokens.begin());
    is_help_requested = true;
  }

  std::string path = root.name;
  const Command& command = resolve_subcommand(root, tokens, path);
  if (is_help_requested || !command.action) {
    (is_help_requested ? std::cout : std::cerr) << format_help(command, path);
    return is_help_requested ? 0 : 2;
  }
  const Arguments arguments = parse_arguments(command, tokens, literal, path);
  try {
    return command.action(arguments);
  } catch (const RequestError& error) {
    throw std::runtime_error(describe_request_error(error, arguments));
  }
}

}  // namespace waybill::cli
