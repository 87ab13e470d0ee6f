// Runs a consumer for each configured source whose home shard this node owns.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "events/support/time.hpp"
#include "tools/server/engine/sources/source_settings.hpp"

namespace waybill {

class AccountCache;
class Node;

/// Thread-safe once `start` has returned. Its constructor's arguments outlive it.
class SourceConsumers {
 public:
  /// Throws, naming the setting, if a source's Kafka settings are invalid.
  SourceConsumers(const std::vector<SourceSettings>& sources, std::string_view group_prefix, Node& node,
                  const AccountCache& accounts, const Clock& clock);
  ~SourceConsumers();

  /// Starts a thread for each source.
  void start();
  /// Does not block.
  void request_stop();
  /// Waits for the threads.
  void stop();

  const std::vector<SourceSettings>& settings() const { return settings_; }
  /// The state is `stopped` unless this node consumes the source.
  schema::SourceStatusT get_status(std::string_view name) const;

 private:
  class Consumer;

  const std::vector<SourceSettings>& settings_;
  const Node& node_;
  std::vector<std::unique_ptr<Consumer>> consumers_;
};

}  // namespace waybill
