#include "tools/cli/configuration_reload.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include <absl/strings/str_join.h>
#include <spdlog/spdlog.h>

#include "actors/executors/command/command_executor.hpp"
#include "tools/server/config/configuration.hpp"
#include "tools/server/config/toml_file.hpp"

namespace waybill::cli {
namespace {

/// A mistyped program would otherwise fail every waiting job of its service.
void check_changed_programs(const ServiceMap& services, const ServiceMap& previous_services) {
  for (const auto& [name, service] : services) {
    const ServiceSettings* previous = find_configured_service(previous_services, name);
    if (service.command.empty() || (previous && previous->command == service.command)) continue;
    if (is_launchable(service.command.front())) continue;
    throw std::runtime_error(
        fmt::format("services.{}.command begins with {}, which is not an executable file", name,
                    service.command.front()));
  }
}

std::set<std::string> find_changed_keys(const StartupSettings& before, const StartupSettings& after) {
  StartupSettings differences;
  std::ranges::set_symmetric_difference(before, after, std::inserter(differences, differences.end()));
  std::set<std::string> keys;
  for (const auto& difference : differences) keys.insert(difference.first);
  return keys;
}

}  // namespace

StartupSettings read_startup_settings(const std::filesystem::path& file) {
  StartupSettings settings;
  if (!is_regular_file(file)) return settings;
  read_toml_file(file, [&](json::Value root) {
    for (const json::Value setting : root.get_members(SIZE_MAX)) {
      if (setting.key() != "services" && setting.key() != "tls")
        settings.emplace(setting.key(), setting.get_raw_json(SIZE_MAX));
    }
  });
  return settings;
}

void reload_configuration(const std::filesystem::path& file, const StartupSettings& startup_settings,
                          Engine& engine, http::Server& server) {
  if (file.empty())
    return spdlog::info("ignoring SIGHUP: the server has no --config to reload; send SIGTERM to stop");
  try {
    Configuration configuration = read_configuration(file);
    check_changed_programs(configuration.engine.node.services, *engine.node().get_services());
    const std::set<std::string> ignored_keys =
        find_changed_keys(startup_settings, read_startup_settings(file));
    engine.reload_services(
        std::move(configuration.engine.node.services),
        [file, ignored_keys, use_certificate = server.load_certificate(configuration.api.http)] {
          use_certificate();
          const std::string message = "SIGHUP: reloaded [services] and [tls] from " + file.string();
          if (ignored_keys.empty()) return spdlog::info("{}; other settings need a restart", message);
          spdlog::warn("{}; these changed settings need a restart: {}", message,
                       absl::StrJoin(ignored_keys, ", "));
        });
  } catch (const std::exception& error) {
    spdlog::error("SIGHUP: keeping the previous configuration: {}", error.what());
  }
}

}  // namespace waybill::cli
