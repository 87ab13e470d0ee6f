// Reads the files that users name on the command line.
#pragma once

#include <filesystem>
#include <string>

#include "tools/cli/arguments.hpp"

namespace waybill::cli {

/// `-` is standard input. Throws if `path` cannot be read or is larger than `bytes_max`.
std::string read_input_file(const std::string& path, std::size_t bytes_max);

/// Returns --content-type, or else a guess. Consumes nothing of a pipe.
std::string select_content_type(const Arguments& arguments, const std::filesystem::path& file);

/// Returns the argument's JSON, which is inline, in `@FILE`, or on standard input (`-`). Empty if it is
/// unset.
std::string read_json_argument(const Arguments& arguments, const std::string& name);

}  // namespace waybill::cli
