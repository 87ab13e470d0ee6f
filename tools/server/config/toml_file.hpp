// Reads a TOML file with the same strict reader as JSON.
#pragma once

#include <filesystem>
#include <functional>

#include "events/support/json/value.hpp"

namespace waybill {

/// Passes the file to `read` as JSON, in which dates and times are strings. Throws a std::runtime_error that
/// names the file and the line, for invalid TOML and for a RequestError from `read`.
void read_toml_file(const std::filesystem::path& file, const std::function<void(json::Value)>& read);

}  // namespace waybill
