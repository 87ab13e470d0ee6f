// Parses the command line and runs the selected command.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/command.hpp"

namespace waybill::cli {

/// `tokens` excludes the program's name. Returns the exit code, or throws.
int parse_and_run(const Command& root, std::vector<std::string> tokens);

}  // namespace waybill::cli
