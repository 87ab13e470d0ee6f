#include "actors/shard/dispatch/delivery_dispatcher.hpp"

#include "actors/shard/dispatch/next_task.hpp"
#include "events/as2/mdn_job.hpp"

namespace waybill {
namespace {

/// With this many deliveries in progress in a shard, each partner gets one at a time. That bounds the
/// sockets, and partners that hang still cannot block another.
constexpr std::size_t shared_deliveries_max = 4096;
/// In one domain.
constexpr std::size_t running_mdn_jobs_max = 64;

}  // namespace

void DeliveryDispatcher::dispatch_deliveries(DispatchQueue& queue, std::size_t count_max) const {
  PartnerState& partner = *queue.partner;
  if (partner.drain_cursor) return continue_drain(queue, count_max);
  if (!queue.get_delivery_queue().empty()) return;

  for (; count_max > 0; --count_max) {
    if (queue.ready.empty() || !can_send(queue)) return;
    // Probes rotate through the tasks, so that one document that always fails cannot keep the breaker open.
    const bool is_probe = queue.is_held() && !queue.is_ordered();
    const std::optional<ReadyPosition> position =
        is_probe ? queue.ready.find_first_after(partner.last_probe) : find_next_task(tasks, queue, {});
    if (!position) return;
    if (is_probe) partner.last_probe = *position;
    start_delivery(queue, *position);
  }
  queues.mark_dirty(queue);
}

void DeliveryDispatcher::dispatch_mdn_jobs(DispatchQueue& queue, std::size_t count_max) const {
  if (queue.key.service != as2::mdn_service) return;
  for (; count_max > 0; --count_max) {
    if (queue.is_held() || queue.running_count >= running_mdn_jobs_max || !queues.can_start(queue, time.now))
      return;
    const std::optional<ReadyPosition> position = find_next_task(tasks, queue, {});
    if (!position) return;
    start_mdn_job(queue, *position);
  }
  queues.mark_dirty(queue);
}

void DeliveryDispatcher::continue_drain(DispatchQueue& queue, std::size_t count_max) const {
  PartnerState& partner = *queue.partner;
  delivery_queues.record_drain_outcomes(queue);
  if (queue.is_held() && !can_probe_in_drain(partner.entity, partner.breaker)) {
    // The attempts in progress count toward this drain, and the end of each marks the queue dirty.
    if (!queue.running_count) delivery_queues.finish_partner_drain(queue);
    return;
  }

  const Entity& delivery_queue = delivery_queues.get_partner_queue(queue);
  const auto& unfinished = partner.unfinished_tasks;
  for (; count_max > 0; --count_max) {
    const auto next = queue.is_ordered() ? unfinished.begin() : unfinished.lower_bound(*partner.drain_cursor);
    std::optional<TaskState> task;
    if (next != unfinished.end())
      skip_if_corrupt(next->second, [&] { task = tasks.find_state(next->second); });
    const bool is_due = task && belongs_to_drain(log, delivery_queue, *task, time.now);
    if (next == unfinished.end() || (queue.is_ordered() && !is_due)) {
      // An attempt in progress, or a reevaluation, may still unblock another task.
      if (queue.running_count || (task && task->is_suspended)) return;
      if (!reevaluations.empty()) return queues.mark_dirty(queue);
      return delivery_queues.finish_partner_drain(queue, task && is_missed_by_drain(delivery_queue, *task));
    }
    if (is_due && !can_send(queue)) return;
    partner.drain_cursor = Rank{next->first, next->second + 1};
    if (is_due) start_delivery(queue, ReadyPosition::of(*task));
  }
  queues.mark_dirty(queue);
}

bool DeliveryDispatcher::can_probe(DispatchQueue& queue) const {
  if (!queue.partner->state().held_by_breaker || queue.running_count) return false;
  if (queue.partner->drain_cursor) return true;
  const Timestamp next_probe_at = queue.partner->breaker.next_probe_at;
  if (next_probe_at > time.now) queues.schedule_wakeup(queue, next_probe_at);
  return next_probe_at <= time.now;
}

bool DeliveryDispatcher::can_send(DispatchQueue& queue) const {
  if (queue.running_count && queues.running_delivery_count() >= shared_deliveries_max) return false;
  return (!queue.is_held() || can_probe(queue)) && queues.can_start(queue, time.now);
}

void DeliveryDispatcher::start_delivery(DispatchQueue& queue, const ReadyPosition& position) const {
  if (const auto attempt = start_local_attempt(queue, position))
    log.defer_delivery({std::move(*attempt), queue.partner->settings});
}

void DeliveryDispatcher::start_mdn_job(DispatchQueue& queue, const ReadyPosition& position) const {
  const auto attempt = start_local_attempt(queue, position);
  if (!attempt) return;
  // Otherwise whoever may submit a job could post to any URL.
  if (ActiveTask& task = attempts.tasks.activate_existing(position.task); !task.spec().posts_mdn()) {
    return attempts.complete_attempt(
        task, {.result = schema::ReportStatus::not_started, .message = "the service waybill.mdn is reserved"},
        by_server);
  }
  std::string url = as2::convert_to_delivery(*attempt);
  const DispatchQueue* partner = queues.find_partner(attempt->domain, attempt->partner);
  log.defer_delivery(
      {std::move(*attempt),
       as2::make_mdn_destination(std::move(url), partner ? partner->partner->settings.get() : nullptr)});
}

std::unique_ptr<schema::AttemptT> DeliveryDispatcher::start_local_attempt(
    DispatchQueue& queue, const ReadyPosition& position) const {
  command::Attempt command{.node = settings.name,
                           .worker = settings.name,
                           .lease_ms = local_lease_ms,
                           .incarnation = settings.incarnation};
  return attempts.start_attempt(queue, position, std::move(command), settings.name);
}

}  // namespace waybill
