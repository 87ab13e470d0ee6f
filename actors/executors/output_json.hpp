// Converts the result of a command or handler to a task's JSON output.
#pragma once

#include <string>
#include <string_view>

namespace waybill {

/// Whether `text` is one JSON value that a report can carry.
bool is_json_value(std::string_view text);

/// Returns `text` without surrounding whitespace if it is JSON, and otherwise encodes it as a JSON string.
std::string to_json_value(std::string_view text);

}  // namespace waybill
