// The settings of an Engine.
#pragma once

#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "actors/executors/delivery/connection_settings.hpp"
#include "actors/settings.hpp"
#include "events/commit/ids.hpp"
#include "events/entity/published_change.hpp"
#include "events/journal/kafka/kafka_settings.hpp"
#include "tools/server/engine/sources/source_settings.hpp"

namespace waybill {

/// Respects the process's CPU affinity.
inline std::size_t count_usable_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return CPU_COUNT(&cores);
}

struct EngineSettings {
  std::filesystem::path data = "waybill-data";
  /// Where a cleanup puts the tasks that it removes. If empty, they are not kept.
  std::filesystem::path archive_directory;
  /// The engine fills in `incarnation` and `keyring`, and an empty name with the host's.
  NodeSettings node;
  /// Used only when the journal is created.
  ShardId shard_count = shard_count_default;
  /// The number of loops, and of HTTP delivery threads. Half of the cores by default, which leaves the others
  /// to the journal, the views and the deliveries.
  std::size_t thread_count = std::clamp<std::size_t>(count_usable_cores() / 2, 1, shard_count_default);
  /// The nodes that keep a shard besides its owner.
  std::size_t standby_count = 1;
  /// Unset for the embedded journal.
  std::optional<KafkaSettings> kafka;
  /// Writes the records of the change topics, whose format is the API's.
  ChangeFormatter format_change;
  /// Sorted by domain and name.
  std::vector<SourceSettings> sources;
  /// Where other nodes reach this one's API.
  std::string advertise;
  /// A PEM file of certificates to trust when calling other nodes, besides the system's authorities.
  std::filesystem::path peer_certificates;
  /// CIDR ranges that partners may be in although they are loopback, private or link-local.
  std::vector<std::string> allowed_networks;
  delivery::ConnectionSettings partner_connections;
  /// Encrypts stored credentials. If empty, one is generated and stored in the data directory.
  std::string secret;
  /// The secret that is being rotated out. If empty, it is read from the data directory, if it is there.
  std::string previous_secret;
  /// Required if `node.is_read_only`: holds the files that would otherwise be written in `data`.
  std::filesystem::path scratch_directory;

  const std::filesystem::path& get_writable_directory() const {
    return node.is_read_only ? scratch_directory : data;
  }
  /// Returns the path of a file that the server generates if `data` lacks it.
  std::filesystem::path get_generated_file_path(const char* name) const {
    return (exists(data / name) ? data : get_writable_directory()) / name;
  }
};

}  // namespace waybill
