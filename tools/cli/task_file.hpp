// Submits a file of JSON Lines, or one that holds a JSON array.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "tools/cli/command.hpp"

namespace waybill::cli {

/// Validates every line or item of --file before it submits any. `make_task_json` converts one's JSON to a
/// task. Returns the ids in file order. Error messages include the affected lines or items.
std::vector<std::string> submit_file(const Arguments& arguments, client::ApiClient& api,
                                     const std::function<std::string(std::string_view)>& make_task_json);

}  // namespace waybill::cli
