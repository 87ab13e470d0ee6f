#include "tools/server/api/metrics/metrics_text.hpp"
#include "tools/server/engine/sources/source_monitor.hpp"

#include <limits>

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

namespace waybill::api {
namespace {

using MetricLabels = std::vector<prometheus::ClientMetric::Label>;

double to_seconds(Millis duration) { return static_cast<double>(duration) / 1000; }

class MetricFamilies {
 public:
  void add_counter(const std::string& name, const char* help, MetricLabels labels, double value) {
    add(name, help, prometheus::MetricType::Counter, std::move(labels)).counter.value = value;
  }

  void add_gauge(const std::string& name, const char* help, MetricLabels labels, double value) {
    add(name, help, prometheus::MetricType::Gauge, std::move(labels)).gauge.value = value;
  }

  void add_histogram(const std::string& name, const char* help, MetricLabels labels,
                     const DurationHistogram& durations) {
    auto& exported = add(name, help, prometheus::MetricType::Histogram, std::move(labels)).histogram;
    exported.sample_sum = to_seconds(durations.sum_ms);
    for (std::size_t i = 0; i < durations.counts.size(); ++i) {
      exported.sample_count += durations.counts[i];
      exported.bucket.push_back({exported.sample_count, i < durations.bounds_ms.size()
                                                            ? to_seconds(durations.bounds_ms[i])
                                                            : std::numeric_limits<double>::infinity()});
    }
  }

  std::string serialize() && {
    std::vector<prometheus::MetricFamily> families;
    for (auto& [name, family] : families_) families.push_back(std::move(family));
    return prometheus::TextSerializer{}.Serialize(families);
  }

 private:
  prometheus::ClientMetric& add(const std::string& name, const char* help, prometheus::MetricType type,
                                MetricLabels labels) {
    prometheus::MetricFamily& family = families_[name];
    if (family.name.empty()) family = {"waybill_" + name, help, type};
    return family.metric.emplace_back(prometheus::ClientMetric{.label = std::move(labels)});
  }

  std::map<std::string, prometheus::MetricFamily> families_;
};

MetricLabels make_queue_labels(const QueueLabels& queue, std::optional<Status> status = std::nullopt) {
  const auto& [domain, service, partner] = queue;
  MetricLabels labels{{"domain", domain}};
  labels.push_back({partner.empty() ? "service" : "partner", partner.empty() ? service : partner});
  if (status) labels.push_back({"status", std::string(get_status_name(*status))});
  return labels;
}

void add_queue_counters(MetricFamilies& out, const QueueLabels& queue, const QueueCounters& counts) {
  const Activity& activity = counts.activity;
  const MetricLabels labels = make_queue_labels(queue);
  out.add_counter("tasks_created_total", "Tasks that were created.", labels, activity.created);
  out.add_counter("tasks_restarted_total", "Final tasks that were restarted.", labels, activity.restarted);
  for (const auto& [status, count] : {std::pair{Status::DONE, activity.done},
                                      {Status::FAILED, activity.failed},
                                      {Status::STOPPED, activity.stopped},
                                      {Status::ABORTED, activity.aborted}}) {
    out.add_counter("tasks_finished_total", "Tasks that reached a final status.",
                    make_queue_labels(queue, status), count);
  }
  out.add_counter("attempts_started_total", "Attempts that were started.", labels, activity.attempts);
  out.add_counter("attempts_failed_total", "Attempts that failed or were aborted.", labels,
                  activity.failures);
  out.add_histogram("attempt_wait_seconds", "How long a task had been due when its attempt started.", labels,
                    counts.wait);
  out.add_histogram("attempt_duration_seconds", "How long attempts ran.", labels, counts.run);
}

void add_queue_gauges(MetricFamilies& out, const QueueLabels& queue, const QueueGauges& gauges) {
  for (const Status status : schema::EnumValuesStatus()) {
    if (gauges.tasks[status] == 0) continue;
    out.add_gauge("tasks", "Stored tasks in this node's shards.", make_queue_labels(queue, status),
                  gauges.tasks[status]);
  }
  out.add_gauge("oldest_waiting_seconds", "How long the oldest task that is due has waited.",
                make_queue_labels(queue), to_seconds(gauges.oldest_waiting_ms));
}

void add_partner_gauges(MetricFamilies& out, const MetricsSnapshot& snapshot) {
  for (const auto& [domain, partners] : snapshot.failing_partners.by_domain()) {
    for (const auto& [partner, failures] : partners) {
      out.add_gauge("partner_recent_failures",
                    "Failed attempts since the partner last had none for 15 minutes.",
                    make_queue_labels({domain, "", partner}), failures.attempt_count);
    }
  }
  for (const auto& [domain, partners] : snapshot.failing_polls.by_domain()) {
    for (const auto& [partner, since] : partners) {
      out.add_gauge("partner_poll_failing_since_seconds",
                    "The Unix time since which the partner's polls have failed.",
                    {{"domain", domain}, {"partner", partner}}, static_cast<double>(since) / 1000);
    }
  }
  for (const auto& [domain, partners] : snapshot.held_partners.by_domain()) {
    for (const auto& [partner, is_held_by_breaker] : partners) {
      out.add_gauge(
          "partner_held", "1 while the partner is held.",
          {{"domain", domain}, {"partner", partner}, {"breaker", is_held_by_breaker ? "true" : "false"}}, 1);
    }
  }
  for (const auto& [domain, count] : snapshot.held_partner_counts)
    out.add_gauge("partners_held", "Partners that are held.", {{"domain", domain}}, count);
}

void add_source_metrics(MetricFamilies& out, const SourceMetrics& source) {
  const schema::SourceStatusT& status = source.status;
  const MetricLabels labels{{"domain", source.domain}, {"source", source.name}};
  out.add_counter("source_records_total", "Records that a source has stored.", labels, status.record_count);
  out.add_counter("source_unusable_records_total", "Records that became FAILED tasks without an attempt.",
                  labels, status.unusable_record_count);
  out.add_gauge("source_paused", "1 while a source is paused by back-pressure.", labels,
                status.state == schema::SourceState::paused);
  out.add_gauge("source_failing", "1 while an error stops a source.", labels,
                status.state == schema::SourceState::error);
  out.add_gauge("source_lost_partitions", "Partitions whose stored offset the topic no longer has.", labels,
                std::ranges::count_if(status.partitions, &schema::PartitionStatusT::is_lost));
  for (std::size_t index = 0; index < status.partitions.size(); ++index) {
    const std::optional<std::int64_t> lag = get_partition_lag(*status.partitions[index]);
    if (!lag) continue;
    MetricLabels partition_labels = labels;
    partition_labels.push_back({"partition", std::to_string(index)});
    out.add_gauge("source_lag_records", "Offsets of a partition that its source has yet to store.",
                  std::move(partition_labels), *lag);
  }
}

void add_node_metrics(MetricFamilies& out, const NodeMetrics& node) {
  out.add_gauge("ready", "1 while the node accepts tasks.", {}, node.ready);
  out.add_gauge("shards_owned", "Shards that this node owns.", {}, node.shards_owned);
  out.add_gauge("shards", "Shards in the journal.", {}, node.shard_count);
  out.add_gauge("view_lag_bytes", "Stored commits that the views have yet to apply.", {},
                node.view_lag_bytes);
  out.add_histogram("commit_duration_seconds",
                    "From sealing a commit until it is durable, at a resolution of 1 ms.", {}, node.commits);
  out.add_counter("commit_bytes_total", "Bytes that this node has added to the journal.", {},
                  node.commit_bytes);
  out.add_gauge("task_topics_blocked", "Task topics and change topics that this node cannot write.", {},
                node.blocked_topic_count);
  out.add_gauge("http_connections", "Open connections to the API.", {}, node.http.connections);
  out.add_gauge("http_buffered_bytes", "Request bodies and unsent replies in memory.", {},
                node.http.buffered_bytes);
  auto replies = node.http.replies;
  // A series that appears only with its first count shows no increase, so alerts would miss it.
  for (const int status : {429, 500, 503}) replies.try_emplace(status, 0);
  for (const auto& [status, count] : replies) {
    out.add_counter("http_replies_total", "Replies of the API.", {{"code", std::to_string(status)}}, count);
  }
}

}  // namespace

std::string format_metrics(const MetricsSnapshot& snapshot) {
  MetricFamilies out;
  for (const auto& [queue, counts] : snapshot.counts) add_queue_counters(out, queue, counts);
  for (const auto& [queue, gauges] : snapshot.gauges) add_queue_gauges(out, queue, gauges);
  add_partner_gauges(out, snapshot);
  for (const SourceMetrics& source : snapshot.sources) add_source_metrics(out, source);
  if (snapshot.node) add_node_metrics(out, *snapshot.node);
  return std::move(out).serialize();
}

}  // namespace waybill::api
