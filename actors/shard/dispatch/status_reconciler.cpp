#include "actors/shard/dispatch/status_reconciler.hpp"

namespace waybill {

void StatusReconciler::reconcile_statuses(DispatchQueue& queue, std::size_t count_max) const {
  PartnerState& partner = *queue.partner;
  if (const Timestamp until = partner.state().hold_until; until > time.now) {
    queues.schedule_wakeup(queue, until);
  } else if (until) {
    partner_changes.execute(queue, partner_command::Release{"the hold has expired"});
  }

  const auto must_regulate = [&] {
    return !partner.unregulated_tasks.empty() && queues.is_rate_limited(queue, time.now);
  };
  if (!partner.reconcile_cursor && !must_regulate()) return;
  if (state_store.lag_bytes() > reconcile_lag_bytes_max)
    return queues.schedule_wakeup(queue, time.now + reconcile_pause_ms);

  for (; count_max > 0 && partner.reconcile_cursor; --count_max) reconcile_next_task(queue);
  for (; count_max > 0 && must_regulate(); --count_max) {
    const TaskId id = partner.unregulated_tasks.extract(partner.unregulated_tasks.begin()).value();
    skip_if_corrupt(id, [&] { lifecycle.execute(tasks.activate_existing(id), command::Regulate{}); });
  }
  if (count_max == 0) queues.mark_dirty(queue);
}

void StatusReconciler::reconcile_next_task(DispatchQueue& queue) const {
  PartnerState& partner = *queue.partner;
  const auto next = partner.unfinished_tasks.lower_bound(*partner.reconcile_cursor);
  if (next == partner.unfinished_tasks.end()) return partner.reconcile_cursor.reset();
  const TaskId id = next->second;
  partner.reconcile_cursor = Rank{next->first, id + 1};
  skip_if_corrupt(id, [&] {
    ActiveTask& task = tasks.activate_existing(id);
    lifecycle.reconcile_status(task);
    // The partner may have been given a rate limit since the task was enqueued.
    if (queue.get_rate()) queueing.enqueue_task(queue, task.state(), &task.spec());
  });
}

}  // namespace waybill
