// Counts task events for each dispatch queue: a domain, and a service or partner.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "projections/time_series/activity.hpp"

namespace waybill::api {

struct DurationHistogram {
  static constexpr std::array<Millis, 12> bounds_ms = {1,    5,      25,     100,     250,       1000,
                                                       5000, 15'000, 60'000, 300'000, 1'800'000, 21'600'000};
  void add(Millis duration);

  /// Not cumulative. The last element counts the durations above every bound.
  std::array<std::uint64_t, bounds_ms.size() + 1> counts{};
  Millis sum_ms = 0;
};

/// Domain, service and partner.
using QueueLabels = std::tuple<std::string, std::string, std::string>;

struct QueueCounters {
  Activity activity;
  DurationHistogram wait, run;
  Timestamp created_at = system_clock().now();
};

/// Thread-safe.
class DispatchQueueMetrics {
 public:
  /// Beyond these limits, a new queue is counted under `overflow_label`.
  static constexpr std::size_t domain_queues_max = 100;
  static constexpr std::size_t queues_max = 1000;
  /// Cannot collide with a name, since names contain no slash.
  static constexpr std::string_view overflow_label = "/other";

  using CountersByQueue = std::map<QueueLabels, QueueCounters, std::less<>>;

  void add(const schema::Event& event, const TaskState& before);
  QueueLabels get_labels(std::string_view domain, std::string_view service, std::string_view partner);
  CountersByQueue copy_counters() const;
  /// Removes the counters older than `domain_created_at`: they belong to a deleted domain of the same name.
  void remove_queues_before(std::string_view domain, Timestamp domain_created_at);

 private:
  CountersByQueue::value_type& find_or_add_queue(std::string_view domain, std::string_view service,
                                                 std::string_view partner);

  mutable std::mutex mutex_;
  CountersByQueue counters_;
  std::map<std::string, std::size_t, std::less<>> queue_count_by_domain_;
};

}  // namespace waybill::api
