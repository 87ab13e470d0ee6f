// Formats a metrics snapshot in the Prometheus text format.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "projections/state_store/task_group.hpp"
#include "schemas/request_generated.h"
#include "tools/server/api/metrics/dispatch_queue_metrics.hpp"
#include "tools/server/api/metrics/failing_partners.hpp"
#include "tools/server/http/server.hpp"

namespace waybill::api {

struct QueueGauges {
  StatusCounts tasks;
  Millis oldest_waiting_ms = 0;
};

struct NodeMetrics {
  bool ready = false;
  std::size_t shards_owned = 0, shard_count = 0;
  std::size_t view_lag_bytes = 0;
  DurationHistogram commits;
  std::uint64_t commit_bytes = 0;
  http::Usage http;
  std::size_t blocked_topic_count = 0;
};

struct SourceMetrics {
  std::string domain, name;
  schema::SourceStatusT status;
};

struct MetricsSnapshot {
  DispatchQueueMetrics::CountersByQueue counts;
  std::map<QueueLabels, QueueGauges> gauges;
  PartnerValues<PartnerFailures> failing_partners;
  /// The value is whether its breaker holds it.
  PartnerValues<bool> held_partners;
  /// The value is when its polls began to fail.
  PartnerValues<Timestamp> failing_polls;
  /// By domain, without a limit.
  std::map<std::string, std::size_t> held_partner_counts;
  /// The sources that this node consumes.
  std::vector<SourceMetrics> sources;
  std::optional<NodeMetrics> node;
};

std::string format_metrics(const MetricsSnapshot& snapshot);

}  // namespace waybill::api
