// GET /metrics. So that sums over nodes are correct, each counts only the events that it wrote and the tasks
// of the shards that it owns.
#include <algorithm>

#include "events/journal/kafka/kafka_journal.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/runtime/views.hpp"
#include "tools/server/api/metrics/metrics_text.hpp"
#include "tools/server/api/nodes/health.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/engine/sources/source_consumers.hpp"

namespace waybill::api {
namespace {

class Metrics {
 public:
  void count_commit(const Commit& commit, Timestamp now) {
    const std::lock_guard lock(mutex_);
    commits_.add(std::max<Millis>(0, now - commit.header().at()));
    commit_bytes_ += commit.bytes().size();
  }

  NodeMetrics collect_node_metrics(const ShardAccess& shards, const http::Server& server) {
    std::size_t view_lag_bytes = 0;
    for (ShardId shard = 0; shard < shards.journal.shard_count(); ++shard)
      view_lag_bytes += shards.views.get_lag_bytes(shard);
    const auto* kafka = dynamic_cast<const ClusterJournal*>(&shards.journal);
    const std::lock_guard lock(mutex_);
    return {.ready = !find_unready_reason(shards.node, shards.cluster),
            .shards_owned = shards.node.list_owned_shards().size(),
            .shard_count = shards.journal.shard_count(),
            .view_lag_bytes = view_lag_bytes,
            .commits = commits_,
            .commit_bytes = commit_bytes_,
            .http = server.get_usage(),
            .blocked_topic_count = kafka ? kafka->count_blocked_topics() : 0};
  }

  DispatchQueueMetrics queues;
  FailingPartners failing_partners;

 private:
  std::mutex mutex_;
  DurationHistogram commits_;
  std::uint64_t commit_bytes_ = 0;
};

/// Reads the node's shards one after another, and then responds.
struct Scrape : std::enable_shared_from_this<Scrape> {
  void read_next_shard() {
    if (remaining_shards.empty()) return respond();
    const ShardId shard = remaining_shards.back();
    remaining_shards.pop_back();
    call->shards().views.read(
        shard,
        [self = shared_from_this()](ViewReader& views) {
          self->add_gauges(views);
          self->add_partner_states(views);
          self->read_next_shard();
        },
        [self = shared_from_this()](const RequestError& error) {
          // The shard's next owner counts it.
          error.code == shard_not_kept_code ? self->read_next_shard() : self->call->respond_with_error(error);
        },
        call->get_freshness());
  }

  void add_gauges(ViewReader& views) {
    const TaskFilter filter{.domains = call->domains()};
    const auto get_gauges = [&](const TaskGroup& group) -> QueueGauges& {
      return snapshot.gauges[metrics->queues.get_labels(group.domain, group.service, group.partner)];
    };
    views.for_each_count(filter, [&](const TaskGroup& group, std::int64_t count) {
      get_gauges(group).tasks[group.status] += count;
    });
    views.for_each_oldest_waiting(filter, now, [&](const TaskGroup& group, Millis age) {
      // Waiting for a release or a drain is intended, so it does not count as delay.
      if (group.status == Status::HELD || group.status == Status::QUEUED) return;
      Millis& oldest = get_gauges(group).oldest_waiting_ms;
      oldest = std::max(oldest, age);
    });
  }

  void add_partner_states(ViewReader& views) {
    constexpr std::size_t page_size = 1000;
    for (std::optional<std::string> cursor = ""; cursor;) {
      auto page = views.list_entities(EntityType::partner, call->domains(), page_size, *cursor);
      for (const Entity& partner : page.items) {
        const Timestamp failing_since = partner.runtime_state->poll_failing_since;
        if (Timestamp* since =
                failing_since ? snapshot.failing_polls.find_or_add(partner.domain, partner.name) : nullptr)
          *since = failing_since;
        if (!partner.runtime_state->held) continue;
        ++snapshot.held_partner_counts[partner.domain];
        if (bool* is_held_by_breaker = snapshot.held_partners.find_or_add(partner.domain, partner.name))
          *is_held_by_breaker = partner.runtime_state->held_by_breaker;
      }
      cursor = std::move(page.next);
    }
  }

  void respond() {
    const AccountCache& accounts = call->shards().accounts;
    const auto& domains = call->domains();
    for (const std::string& name : domains ? *domains : accounts.list_domains()) {
      if (const auto instance = accounts.find_domain(name))
        metrics->queues.remove_queues_before(name, instance->created_at);
    }
    snapshot.counts = metrics->queues.copy_counters();
    std::erase_if(snapshot.counts, [&](const auto& entry) {
      return domains && !std::ranges::binary_search(*domains, get<0>(entry.first));
    });
    snapshot.failing_partners = metrics->failing_partners.copy_failures(now);
    snapshot.failing_partners.erase_if([&](const std::string& domain, const PartnerFailures& failures) {
      const auto instance = accounts.find_domain(domain);
      return !instance || failures.last_failure_at < instance->created_at ||
             (domains && !std::ranges::binary_search(*domains, domain));
    });
    call->exchange().respond({200, format_metrics(snapshot), "text/plain; version=0.0.4; charset=utf-8"});
  }

  CallPtr call;
  std::shared_ptr<Metrics> metrics;
  Timestamp now = 0;
  std::vector<ShardId> remaining_shards;
  MetricsSnapshot snapshot;
};

std::vector<SourceMetrics> collect_source_metrics(const Call& call, const SourceConsumers& sources) {
  std::vector<SourceMetrics> metrics;
  for (const SourceSettings& source : sources.settings()) {
    if (call.domains() && !std::ranges::contains(*call.domains(), source.domain)) continue;
    schema::SourceStatusT status = sources.get_status(source.name);
    if (status.state != schema::SourceState::stopped)
      metrics.push_back({source.domain, source.name, std::move(status)});
  }
  return metrics;
}

/// Node metrics aggregate all domains, so only a caller who may read all of them gets any.
bool can_read_every_domain(const Call& call, const AccountCache& accounts) {
  const auto domains = accounts.list_domains();
  return std::ranges::all_of(
      domains, [&](const std::string& domain) { return call.caller().has_right(Right::read, domain); });
}

}  // namespace

CommitListener add_metrics_route(Routes& routes, const ShardAccess& shards, const SourceConsumers& sources,
                                 const http::Server& server, const Clock& clock) {
  const auto metrics = std::make_shared<Metrics>();
  const auto scrape = [metrics, shards, &sources, &server, &clock](const CallPtr& call) {
    const auto pending = std::make_shared<Scrape>();
    pending->call = call;
    pending->metrics = metrics;
    pending->now = clock.now();
    pending->remaining_shards = shards.node.list_owned_shards();
    if (can_read_every_domain(*call, shards.accounts))
      pending->snapshot.node = metrics->collect_node_metrics(shards, server);
    pending->snapshot.sources = collect_source_metrics(*call, sources);
    pending->read_next_shard();
  };
  routes.push_back({"GET", "/metrics", Right::read, Scope::domains, scrape});

  const std::uint64_t self = shards.node.settings().incarnation;
  shards.views.add_observer(
      [metrics, self](const Commit& commit, const schema::Event& event, const TaskState& before) {
        if (commit.header().writer() != self) return;
        metrics->queues.add(event, before);
        metrics->failing_partners.add_event(event);
      });
  return [metrics, self, &clock](const CommitPtr& commit) {
    if (commit->header().writer() == self) metrics->count_commit(*commit, clock.now());
  };
}

}  // namespace waybill::api
