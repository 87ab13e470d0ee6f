// What SIGHUP does to a server.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tools/server/engine/engine.hpp"
#include "tools/server/http/server.hpp"

namespace waybill::cli {

/// The JSON of each top-level key of the configuration file that only a restart applies.
using StartupSettings = std::map<std::string, std::string>;

/// Empty unless `file` is a regular file, since a pipe can be read only once.
StartupSettings read_startup_settings(const std::filesystem::path& file);

/// Applies the services and the TLS certificate of `file`: both or, after any error, neither. Logs the
/// outcome, and the keys that differ from `startup_settings`. `file` is empty if the server has none.
/// Thread-safe.
void reload_configuration(const std::filesystem::path& file, const StartupSettings& startup_settings,
                          Engine& engine, http::Server& server);

}  // namespace waybill::cli
