#include "actors/shard/loading.hpp"

#include <deque>

namespace waybill {

std::vector<TaskId> TaskLoader::load_tasks(Timestamp now) const {
  DispatchQueue* queue = nullptr;
  // These look other tasks up, so they are loaded after the scan.
  std::deque<std::pair<DispatchQueue*, TaskId>> deferred;
  state_store.for_each_unfinished([&](const QueueKey& key, const TaskState& task) {
    if (!queue || queue->key.service != key.service || queue->key.partner != key.partner ||
        queue->key.domain != key.domain)
      queue = &queues.get_or_create(key);
    tasks.load(task);
    if (task.has_constraints || task.attempt_seq) {
      deferred.emplace_back(queue, task.id);
    } else {
      queueing.add_unfinished_task(*queue, task, nullptr);
    }
    if (task.has_children) reevaluations.push(task.id);
    if (queue->is_status_outdated(task.status))
      queue->partner ? partner_changes.start_reconciliation(*queue) : service_holds.start_reconciliation();
  });
  std::vector<TaskId> inbound_tasks;
  for (; !deferred.empty(); deferred.pop_front()) {
    const auto [task_queue, id] = deferred.front();
    skip_if_corrupt(id, [&] {
      const Task task = tasks.find_task(id).value();
      task.spec().is_inbound() ? inbound_tasks.push_back(id) : load_task_with_spec(*task_queue, task);
    });
  }

  for (const TaskId id : state_store.list_obsolete_failures())
    reevaluations.push(id, Reevaluation::Reason::failure_obsolete);
  state_store.for_each_counted_start(
      now, [&](const QueueKey& key, Timestamp until) { queues.get_or_create(key).starts.add_slot(until); });
  return inbound_tasks;
}

void TaskLoader::load_task_with_spec(DispatchQueue& queue, const Task& task) const {
  const TaskState& state = task.state;
  ActiveTask* running = state.attempt_seq ? &tasks.activate_existing(state.id) : nullptr;
  relations.add_task(state.id, make_constraints(task),
                     state.run_state != RunState::MEDIATING || state.is_suspended);
  queueing.add_unfinished_task(queue, state, &task.spec());
  if (!running) return;
  // The executor may have been unable to renew while the shard was unloaded, so it gets a full lease.
  running->queue = &queue;
  attempts.grant_lease(*running);
  queues.add_running(queue, task.state, task.spec(), 1);
}

}  // namespace waybill
