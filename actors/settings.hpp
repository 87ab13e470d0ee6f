// A node's settings. docs/configuration.md gives the names in TOML.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "events/account/service_policy.hpp"
#include "events/support/secret_keyring.hpp"
#include "events/task/retry.hpp"
#include "schemas/entity_generated.h"

namespace waybill {

/// A service in the configuration file.
struct ServiceSettings : ServicePolicy {
  /// The command that the server runs for the service. Empty if workers run its jobs.
  std::vector<std::string> command;
  /// `NAME=VALUE`. If it is set, the command gets these variables instead of the server's.
  std::optional<std::vector<std::string>> environment;
  /// The domains that may use the command.
  std::vector<std::string> domains = {"default"};
  /// From SIGTERM to SIGKILL when a command is interrupted.
  Millis kill_grace_ms = 10'000;

  /// False only for a command that `domain` may not use.
  bool applies_to(std::string_view domain) const {
    return command.empty() || std::ranges::contains(domains, domain);
  }
};

using ServiceMap = std::map<std::string, ServiceSettings, std::less<>>;
using ServiceMapPtr = std::shared_ptr<const ServiceMap>;

/// Null if there is none.
inline const ServiceSettings* find_configured_service(const ServiceMap& services, std::string_view name) {
  const auto found = services.find(name);
  return found == services.end() ? nullptr : &found->second;
}

struct NodeSettings {
  std::string name;
  /// Random, not 0, and new with each start.
  std::uint64_t incarnation = 1;
  /// Attempts' tokens derive from its active secret. Required.
  std::shared_ptr<const Keyring> keyring;
  /// How many `items` make a task long-running, unless its service says otherwise.
  std::int64_t threshold = 100;
  /// How long running attempts may continue after SIGTERM.
  Millis drain_grace_ms = 20'000;
  /// A commit of this size is sent without waiting for the one before it.
  std::size_t commit_bytes_eager_min = 128 * 1024;
  /// As of the start. `Node::get_services` has the current ones.
  ServiceMap services;
  /// The node loads no shard, and only serves reads from the views.
  bool is_read_only = false;
};

}  // namespace waybill
