// Runs a service's jobs as processes of its configured command.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "actors/executors/executor.hpp"
#include "actors/settings.hpp"

namespace waybill {

/// Starts every assignment immediately, so the caller must limit concurrency. The caller also enforces
/// `timeout_ms`, by calling `stop`. `start` and `stop` are thread-safe.
std::unique_ptr<Executor> make_command_executor(const std::string& service, const ServiceSettings& settings);

/// The same, but each batch of attempts uses the settings that `find_settings` returns then. If that is null,
/// they are returned unstarted.
using CommandLookup = std::function<std::shared_ptr<const ServiceSettings>()>;
std::unique_ptr<Executor> make_command_executor(const std::string& service, CommandLookup find_settings);

/// Whether `program` names an executable file, by its path or in PATH.
bool is_launchable(const std::string& program);

}  // namespace waybill
