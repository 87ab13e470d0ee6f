#include "actors/shard/state/task_queueing.hpp"

#include "events/support/assert.hpp"

namespace waybill {

DispatchQueue& TaskQueueing::get_queue(const Task& task) {
  return queues_.get_or_create(task.domain(), to_view(task.spec().service()), to_view(task.spec().partner()));
}

DispatchQueue& TaskQueueing::get_queue(ActiveTask& task) {
  if (!task.queue) task.queue = &get_queue(task.task());
  return *task.queue;
}

void TaskQueueing::add_unfinished_task(DispatchQueue& queue, const TaskState& task,
                                       const schema::TaskSpec* spec) {
  ++queue.unfinished_count;
  if (queue.partner) queue.partner->unfinished_tasks.emplace(task.order, task.id);
  if ((task.run_state == RunState::MEDIATING && !task.is_suspended) || (spec && spec->parent()))
    reevaluations_.push(task.id);
  enqueue_task(queue, task, spec);
}

void TaskQueueing::remove_ended_task(DispatchQueue& queue, const TaskState& task) {
  WAYBILL_ASSERT(queue.unfinished_count > 0, "a task ended that its dispatch queue did not count");
  --queue.unfinished_count;
  if (queue.partner) queue.partner->unfinished_tasks.erase({task.order, task.id});
  queues_.mark_dirty(queue);
}

void TaskQueueing::enqueue_task(DispatchQueue& queue, const TaskState& task, const schema::TaskSpec* spec) {
  if (task.run_state != RunState::QUEUED && !(task.is_suspended && task.next_attempt_at)) return;
  PartnerState* partner = queue.partner.get();
  // A drain may have skipped the task while it was blocked.
  if (partner && partner->drain_cursor)
    partner->drain_cursor = std::min(*partner->drain_cursor, Rank{task.order, task.id});

  if (task.next_attempt_at > time_.now) {
    delayed_.emplace(task.next_attempt_at, task.id);
  } else if (task.is_suspended) {
    reevaluations_.push(task.id, Reevaluation::Reason::suspension_expired);
  } else if (spec && spec->steps()) {
    // An agent has no executor. Its reevaluation starts its steps.
    reevaluations_.push(task.id);
  } else {
    queue.ready.insert(task, spec);
    const bool can_be_regulated = task.status == Status::NEW || task.status == Status::PENDING;
    if (partner && can_be_regulated && queue.get_rate()) partner->unregulated_tasks.insert(task.id);
  }
  queues_.mark_dirty(queue);
}

void TaskQueueing::dequeue_task(DispatchQueue& queue, const TaskState& task, const schema::TaskSpec* spec) {
  if (task.next_attempt_at) delayed_.erase({task.next_attempt_at, task.id});
  queue.ready.erase(task, spec);
  if (queue.partner) queue.partner->unregulated_tasks.erase(task.id);
}

void TaskQueueing::enqueue_due_tasks(std::size_t count_max) {
  for (; count_max && !delayed_.empty() && delayed_.begin()->first <= time_.now; --count_max) {
    const TaskId id = delayed_.extract(delayed_.begin()).value().second;
    skip_if_corrupt(id, [&] {
      const Task task = tasks_.find_task(id).value();
      enqueue_task(get_queue(task), task.state, &task.spec());
    });
  }
}

std::optional<Timestamp> TaskQueueing::get_next_due() const {
  return delayed_.empty() ? std::nullopt : std::optional(delayed_.begin()->first);
}

}  // namespace waybill
