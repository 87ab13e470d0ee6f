// Formats the AS2, poll and acknowledgement members of a partner or a task, which are too large for one line.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/output.hpp"

namespace waybill::cli {

/// Whether `print_object` gives each member of the object `name` its own rows.
bool is_b2b_field(std::string_view name);

/// Returns a label and a text for each line.
std::vector<Row> format_b2b_rows(const std::string& name, const json::SharedValue& object);

}  // namespace waybill::cli
