#include "tools/server/api/accounts/service_search.hpp"

#include <algorithm>
#include <limits>
#include <tuple>

#include "actors/node/node.hpp"
#include "events/support/buffers.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/runtime/view_reader.hpp"
#include "tools/server/api/routing/owner_query.hpp"
#include "tools/server/engine/filter_encoding.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {
namespace {

constexpr std::string_view service_count_query = "service_counts";
constexpr std::size_t listed_workers_max = 100;

using ServiceKeyView = std::pair<std::string_view, std::string_view>;

/// `page` keeps the lowest `limit` keys that follow `after`. Returns the value of `key`, which is added if it
/// is new, or null if `key` is not among them.
template <class Map>
Map::mapped_type* find_or_add_to_page(Map& page, ServiceKeyView key, ServiceKeyView after,
                                      std::size_t limit) {
  if (key <= after || (page.size() == limit && key > ServiceKeyView(page.rbegin()->first))) return nullptr;
  auto& value = page[typename Map::key_type(key)];
  if (page.size() > limit) page.erase(std::prev(page.end()));
  return &value;
}

std::string count_service_tasks(ViewReader& views, const IncomingShardCall& call) {
  const auto query = unpack<schema::ServiceCountQuery>(call.argument());
  std::map<ServiceKey, std::map<Status, std::int64_t>> page;
  views.for_each_count(decode_filter(*query.filter), [&](const TaskGroup& group, std::int64_t count) {
    if (group.service.empty() || count == 0) return;
    if (!query.names.empty() && !std::ranges::binary_search(query.names, group.service, std::less<>()))
      return;
    if (auto* counts = find_or_add_to_page(page, {group.domain, group.service},
                                           {query.after_domain, query.after_name}, query.limit))
      (*counts)[group.status] += count;
  });
  schema::StatsPartT part;
  for (const auto& [key, counts] : page) {
    for (const auto& [status, count] : counts) {
      part.counts.push_back(std::make_unique<schema::CountRowT>(
          schema::CountRowT{.domain = key.first, .key = key.second, .status = status, .count = count}));
    }
  }
  return pack(part);
}

/// Runs on the call's loop.
class ServiceSearch : public std::enable_shared_from_this<ServiceSearch> {
 public:
  ServiceSearch(CallPtr call, ServiceSelection selection, std::function<void(ServiceStatuses&)> done)
      : call_(std::move(call)), selection_(std::move(selection)), done_(std::move(done)) {
    filter_.domains = call_->name().empty() ? call_->domains() : std::vector{call_->domain()};
    if (!call_->name().empty()) filter_.service = call_->name();
  }

  void start() {
    const AccountCache& accounts = call_->shards().accounts;
    for (const std::string& domain : filter_.domains ? *filter_.domains : accounts.list_domains())
      add_declared_services(domain);
    const std::vector<ShardId> shards =
        list_shards(filter_.service ? call_->get_placement()->get_service_shards(*filter_.service)
                                    : accounts.get_shards(filter_.domains));
    pending_shard_count_ = shards.size();
    // Only a stored service can be held.
    if (shards.empty() || (selection_.held == true && services_.empty())) return done_(services_);
    for (const ShardId shard : shards) query_workers(shard);
  }

 private:
  void add_declared_services(const std::string& domain) {
    const AccountCache& accounts = call_->shards().accounts;
    const auto add_stored_service = [&](const auto& stored) {
      if (stored->runtime_state->held) held_services_.emplace(domain, stored->name);
      if (ServiceStatus* service = select_service(domain, stored->name)) service->stored = stored;
    };
    if (!filter_.service) {
      std::ranges::for_each(accounts.list_services(domain), add_stored_service);
    } else if (const auto stored = accounts.find_service(domain, *filter_.service)) {
      add_stored_service(stored);
    }
    for (const auto& [name, configured] : *configured_) {
      // A service without a command applies to every domain, but a list of them all does not repeat it in
      // each.
      const bool is_listed = filter_.domains || !configured.command.empty() || domain == default_domain;
      if (is_listed && configured.applies_to(domain) && filter_.service.value_or(name) == name)
        select_service(domain, name);
    }
  }

  /// Null if the service is not in the selection.
  ServiceStatus* select_service(const std::string& domain, const std::string& name) {
    if (selection_.held && *selection_.held != held_services_.contains({domain, name})) return nullptr;
    ServiceStatus* service =
        find_or_add_to_page(services_, {domain, name}, selection_.after, selection_.limit);
    if (!service || service->placement) return service;
    service->domain = domain;
    service->name = name;
    service->placement = call_->shards().accounts.get_placement(domain);
    if (const ServiceSettings* configured = find_configured_service(*configured_, name);
        configured && configured->applies_to(domain))
      service->configured = {configured_, configured};
    return service;
  }

  /// The owner replies after the commit that begins to reconcile a hold, so the counts that follow include
  /// that.
  void query_workers(ShardId shard) {
    const bool has_one_domain = filter_.domains && filter_.domains->size() == 1;
    query_shard_owner(*call_, shard,
                      make_request(has_one_domain ? filter_.domains->front() : "", {},
                                   schema::ListWorkersT{.service = filter_.service.value_or("")}),
                      [self = shared_from_this(), shard](const Reply& reply) {
                        for (const auto& worker : reply.workers) self->add_worker(*worker);
                        self->query_counts(shard);
                      });
  }

  void add_worker(const schema::ServiceWorkerT& worker) {
    if (filter_.domains ? !std::ranges::contains(*filter_.domains, worker.domain)
                        : !call_->shards().accounts.has_domain(worker.domain))
      return;
    ServiceStatus* service = select_service(worker.domain, worker.service);
    if (service && service->workers.size() < listed_workers_max) service->workers.insert(worker.worker);
  }

  schema::ServiceCountQueryT make_count_query() const {
    schema::ServiceCountQueryT query;
    query.filter = encode_filter(filter_);
    std::tie(query.after_domain, query.after_name) = selection_.after;
    // A shard does not know the holds, so it also returns services that `held` excludes.
    query.limit = selection_.limit + (selection_.held ? held_services_.size() : 0);
    if (selection_.held == true) {
      query.limit = std::numeric_limits<std::uint64_t>::max();
      for (const auto& [key, service] : services_) query.names.push_back(service.name);
      std::ranges::sort(query.names);
    }
    return query;
  }

  void query_counts(ShardId shard) {
    call_->query_shard(shard, service_count_query, pack(make_count_query()),
                       [self = shared_from_this()](const std::string& body) {
                         for (const auto part = unpack<schema::StatsPart>(body);
                              const auto& row : part.counts) {
                           if (ServiceStatus* service = self->select_service(row->domain, row->key))
                             service->counts[row->status] += row->count;
                         }
                         if (--self->pending_shard_count_ == 0) self->done_(self->services_);
                       });
  }

  const CallPtr call_;
  const ServiceSelection selection_;
  const std::function<void(ServiceStatuses&)> done_;
  const ServiceMapPtr configured_ = call_->shards().node.get_services();
  TaskFilter filter_;
  ServiceStatuses services_;
  std::set<ServiceKey> held_services_;
  std::size_t pending_shard_count_ = 0;
};

}  // namespace

void add_service_count_query(ShardCalls& calls) { calls.add_query(service_count_query, count_service_tasks); }

void find_services(const CallPtr& call, ServiceSelection selection,
                   std::function<void(ServiceStatuses&)> done) {
  call->sync_accounts([search = std::make_shared<ServiceSearch>(call, std::move(selection),
                                                                std::move(done))] { search->start(); });
}

}  // namespace waybill::api
