#include "actors/shard/dispatch/service_holds.hpp"

#include "actors/shard/dispatch/status_reconciler.hpp"

namespace waybill {

void ServiceHolds::update_service(const std::string& domain, const std::string& name) {
  if (name.empty()) {
    for (DispatchQueue* queue : queues_.list_service_queues()) update_queue(*queue);
  } else if (DispatchQueue* queue = queues_.find(domain, name, {})) {
    update_queue(*queue);
  }
}

void ServiceHolds::update_queue(DispatchQueue& queue) {
  const bool was_held = queue.is_held();
  queues_.update_service(queue);
  if (queue.is_held() != was_held && queue.unfinished_count) start_reconciliation();
}

void ServiceHolds::reconcile_statuses(std::size_t count_max) {
  if (get_next_slice_delay() != 0) return;
  tasks_.passivate_idle_tasks();
  for (; count_max > 0; --count_max) {
    const TaskId id = tasks_.find_next_id(*cursor_);
    if (!id) return cursor_.reset();
    cursor_ = id;
    skip_if_corrupt(id, [&] { reconcile_task(id); });
  }
}

void ServiceHolds::reconcile_task(TaskId id) {
  const std::optional<Task> task = tasks_.find_task(id);
  if (!task || task->is_delivery()) return;
  const DispatchQueue* queue = queues_.find(task->domain(), to_view(task->spec().service()), {});
  if (queue && queue->is_status_outdated(task->state.status))
    lifecycle_.reconcile_status(tasks_.activate_existing(id));
}

std::optional<Millis> ServiceHolds::get_next_slice_delay() const {
  if (!cursor_) return std::nullopt;
  return state_store_.lag_bytes() > reconcile_lag_bytes_max ? reconcile_pause_ms : 0;
}

}  // namespace waybill
