// Formats help text. `path` is the command's full name, such as `waybill queue drain`.
#pragma once

#include <string>

#include "tools/cli/command.hpp"

namespace waybill::cli {

std::string format_usage(const Command& command, const std::string& path);
std::string format_help(const Command& command, const std::string& path);
/// Returns an error message suffix that suggests the closest subcommand or option, or lists all of them.
std::string suggest_word(const Command& command, const std::string& word);

}  // namespace waybill::cli
