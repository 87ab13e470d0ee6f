#include "tools/server/api/metrics/dispatch_queue_metrics.hpp"

#include <algorithm>

#include "events/support/buffers.hpp"

namespace waybill::api {

void DurationHistogram::add(Millis duration) {
  ++counts[std::ranges::lower_bound(bounds_ms, duration) - bounds_ms.begin()];
  sum_ms += duration;
}

void DispatchQueueMetrics::add(const schema::Event& event, const TaskState& before) {
  Activity delta;
  delta.add(event, before);
  const std::lock_guard lock(mutex_);
  QueueCounters& counts =
      find_or_add_queue(to_view(event.domain()), to_view(event.service()), to_view(event.partner())).second;
  counts.activity += delta;
  if (delta.attempts) counts.wait.add(delta.wait_ms);
  if (delta.outcomes) counts.run.add(delta.run_ms);
}

QueueLabels DispatchQueueMetrics::get_labels(std::string_view domain, std::string_view service,
                                             std::string_view partner) {
  const std::lock_guard lock(mutex_);
  return find_or_add_queue(domain, service, partner).first;
}

DispatchQueueMetrics::CountersByQueue DispatchQueueMetrics::copy_counters() const {
  const std::lock_guard lock(mutex_);
  return counters_;
}

void DispatchQueueMetrics::remove_queues_before(std::string_view domain, Timestamp domain_created_at) {
  const std::lock_guard lock(mutex_);
  std::size_t removed_count = 0;
  for (auto next = counters_.lower_bound(QueueLabels(domain, "", ""));
       next != counters_.end() && get<0>(next->first) == domain;) {
    const auto entry = next++;
    if (entry->second.created_at >= domain_created_at) continue;
    counters_.erase(entry);
    ++removed_count;
  }
  if (!removed_count) return;
  std::size_t& domain_queue_count = queue_count_by_domain_.find(domain)->second;
  domain_queue_count -= std::min(domain_queue_count, removed_count);
}

DispatchQueueMetrics::CountersByQueue::value_type& DispatchQueueMetrics::find_or_add_queue(
    std::string_view domain, std::string_view service, std::string_view partner) {
  std::tuple labels{domain, service, partner};
  auto found = counters_.find(labels);
  if (found != counters_.end()) return *found;

  std::size_t& domain_queue_count = queue_count_by_domain_[std::string(domain)];
  if (domain_queue_count < domain_queues_max && counters_.size() < queues_max) {
    ++domain_queue_count;
  } else {
    (partner.empty() ? get<1>(labels) : get<2>(labels)) = overflow_label;
  }
  return *counters_.try_emplace(QueueLabels{labels}).first;
}

}  // namespace waybill::api
