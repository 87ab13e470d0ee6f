#include "actors/shard/state/dispatch_queues.hpp"

#include <utility>

#include "events/support/assert.hpp"
#include "events/task/decide.hpp"

namespace waybill {

const schema::RateT* DispatchQueue::get_rate() const {
  if (partner) return partner->settings->rate.get();
  return service ? service->policy.rate.get() : nullptr;
}

std::uint32_t DispatchQueue::get_concurrency() const {
  if (partner) return is_ordered() ? 1 : partner->settings->concurrency;
  return service ? service->policy.concurrency : 0;
}

bool DispatchQueue::is_status_outdated(Status status) const {
  return is_waiting(status) &&
         get_reconciled_status(status, is_held(), !get_delivery_queue().empty()) != status;
}

DispatchQueue* DispatchQueues::find(std::string_view domain, std::string_view service,
                                    std::string_view partner) const {
  const auto found = queues_.find({service, partner, domain});
  return found != queues_.end() ? found->second.get() : nullptr;
}

DispatchQueue* DispatchQueues::find_partner(std::string_view domain, std::string_view partner) const {
  DispatchQueue* queue = find(domain, {}, partner);
  return queue && queue->partner ? queue : nullptr;
}

DispatchQueue& DispatchQueues::get_or_create(std::string_view domain, std::string_view service,
                                             std::string_view partner) {
  if (DispatchQueue* existing = find(domain, service, partner)) return *existing;
  auto created = std::make_unique<DispatchQueue>();
  DispatchQueue& queue = *created;
  queue.serial = ++last_serial_;
  queue.key = {std::string(domain), std::string(service), std::string(partner)};
  if (!service.empty()) update_service(queue);
  queues_.emplace(Key{queue.key.service, queue.key.partner, queue.key.domain}, std::move(created));
  mark_dirty(queue);
  return queue;
}

std::vector<DispatchQueue*> DispatchQueues::list_for_service(std::string_view service) const {
  std::vector<DispatchQueue*> queues;
  for (auto entry = queues_.lower_bound({service, {}, {}});
       entry != queues_.end() && std::get<0>(entry->first) == service; ++entry)
    queues.push_back(entry->second.get());
  return queues;
}

std::vector<DispatchQueue*> DispatchQueues::list_service_queues() const {
  std::vector<DispatchQueue*> queues;
  for (const auto& [key, queue] : queues_) {
    if (!queue->key.service.empty()) queues.push_back(queue.get());
  }
  return queues;
}

std::unique_ptr<const ServiceState> DispatchQueues::make_service_state(const QueueKey& key) const {
  const NodeContext& node = context_.node;
  const ServiceMapPtr services = context_.get_services();
  const ServiceSettings* configured = find_configured_service(*services, key.service);
  std::shared_ptr<const Entity> stored =
      node.find_service ? node.find_service(key.domain, key.service) : nullptr;
  if (!configured && !stored) return nullptr;
  ServicePolicy policy = merge_policies(find_stored_policy(stored.get()), configured);
  const PlacementPtr placement = node.get_placement(key.domain);
  divide_limits(policy, placement->get_partition_index(context_.id),
                placement->get_partition_count(key.service));
  const bool has_command = configured && !configured->command.empty() && configured->applies_to(key.domain);
  return std::make_unique<const ServiceState>(std::move(policy), std::move(stored), has_command);
}

void DispatchQueues::update_service(DispatchQueue& queue) {
  queue.service = make_service_state(queue.key);
  queue.ready.set_concurrency_per_key(queue.service ? queue.service->policy.concurrency_per_key : 0);
  mark_dirty(queue);
}

void DispatchQueues::remove_if_unused(DispatchQueue& queue) {
  if (queue.unfinished_count || queue.partner || queue.service || queue.is_dirty) return;
  cancel_wakeup(queue);
  queues_.erase(queues_.find({queue.key.service, queue.key.partner, queue.key.domain}));
}

void DispatchQueues::mark_dirty(DispatchQueue& queue) {
  if (!std::exchange(queue.is_dirty, true)) dirty_.push_back(&queue);
}

void DispatchQueues::schedule_wakeup(DispatchQueue& queue, Timestamp time) {
  if (queue.wakeup_time && queue.wakeup_time <= time) return;
  cancel_wakeup(queue);
  queue.wakeup_time = time;
  wakeups_[{time, queue.serial}] = &queue;
}

void DispatchQueues::cancel_wakeup(DispatchQueue& queue) {
  wakeups_.erase({std::exchange(queue.wakeup_time, 0), queue.serial});
}

std::vector<DispatchQueue*> DispatchQueues::pop_dirty(Timestamp now) {
  while (!wakeups_.empty() && wakeups_.begin()->first.first <= now) {
    DispatchQueue& queue = *wakeups_.begin()->second;
    cancel_wakeup(queue);
    mark_dirty(queue);
  }
  for (DispatchQueue* queue : dirty_) queue->is_dirty = false;
  return std::exchange(dirty_, {});
}

std::optional<Timestamp> DispatchQueues::get_next_wakeup() const {
  return wakeups_.empty() ? std::nullopt : std::optional(wakeups_.begin()->first.first);
}

bool DispatchQueues::can_start(DispatchQueue& queue, Timestamp now) {
  return !queue.is_at_concurrency_limit() && !is_paused(queue, now) && is_window_open(queue, now) &&
         !is_rate_limited(queue, now);
}

bool DispatchQueues::is_rate_limited(DispatchQueue& queue, Timestamp now) {
  const Timestamp next_start = queue.get_rate() ? queue.starts.get_next_start(*queue.get_rate(), now) : now;
  if (next_start > now) schedule_wakeup(queue, next_start);
  return next_start > now;
}

bool DispatchQueues::is_paused(DispatchQueue& queue, Timestamp now) {
  const Timestamp until = queue.partner ? queue.partner->state().paused_until : 0;
  if (until > now) schedule_wakeup(queue, until);
  return until > now;
}

bool DispatchQueues::is_window_open(DispatchQueue& queue, Timestamp now) {
  PartnerState* partner = queue.partner.get();
  if (!partner || !partner->window) return true;
  if (partner->open_interval.first <= now && now < partner->open_interval.second) return true;
  const Millis duration = partner->settings->window->duration_ms;
  const std::optional<Timestamp> opens_at = partner->window->find_next_after(now - std::min(now, duration));
  if (!opens_at) return false;
  partner->open_interval = {*opens_at, add_saturating(*opens_at, duration)};
  if (*opens_at > now) schedule_wakeup(queue, *opens_at);
  return *opens_at <= now;
}

void DispatchQueues::add_running(DispatchQueue& queue, const TaskState& task, const schema::TaskSpec& spec,
                                 int delta) {
  WAYBILL_ASSERT(delta > 0 || queue.running_count > 0, "more attempts ended than began");
  queue.running_count += delta;
  queue.ready.add_running(task, spec, delta);
  if (queue.partner) running_delivery_count_ += delta;
}

}  // namespace waybill
