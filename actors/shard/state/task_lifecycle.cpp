#include "actors/shard/state/task_lifecycle.hpp"

#include "events/task/acknowledgement.hpp"
#include "events/task/children.hpp"
#include "events/task/decide.hpp"
#include "events/task/successor.hpp"

namespace waybill {

void TaskLifecycle::create_task(command::Create create, std::string_view by) {
  const TaskId id = create.id;
  const command::Inheritance position = create.inheritance.value_or(command::Inheritance{id, id});
  shard_.relations.add_task(
      id, make_constraints(create.domain, *create.spec, position.order, position.mediation_sequence));
  create.blocked = shard_.relations.try_unblock(id) != TaskRelations::Readiness::ready;

  ActiveTask& task = shard_.tasks.spawn(id);
  task.queue = &shard_.queues.get_or_create(create.domain, create.spec->service, create.spec->partner);
  execute(task, std::move(create), by);
  shard_.index.add_task(task.task());
}

Rejection TaskLifecycle::execute(ActiveTask& task, Command command, std::string_view by) {
  const CommitLog::Step step(shard_.log);
  const TaskState before = task.state();
  const Rejection rejection = send_command(
      task, std::move(command),
      {shard_.time.now, std::string(by), std::string(shard_.queueing.get_queue(task).get_delivery_queue()),
       std::generate_canonical<double, 32>(random_)});
  if (task.state().seq != before.seq) handle_event(task, before, by);
  return rejection;
}

Task TaskLifecycle::create_inbound_task(command::Create create, std::string_view by) {
  ActiveTask& task = shard_.tasks.spawn(create.id);
  task.queue = &shard_.queues.get_or_create(create.domain, {}, create.spec->partner);
  execute(task, std::move(create), by);
  shard_.index.add_task(task.task());
  return task.task();
}

void TaskLifecycle::end_inbound_task(ActiveTask& task, std::string_view node, std::string failure) {
  const CommitLog::Step step(shard_.log);
  const schema::Event& created = task.task().creation();
  command::CompleteAttempt outcome{
      .result = failure.empty() ? schema::ReportStatus::success : schema::ReportStatus::fail,
      .message = std::move(failure),
      .output_at = created.output_at(),
      .evidence_at = created.evidence_at(),
      .may_retry = false,
      .mdn_at = created.mdn_at()};
  execute(task, command::Attempt{std::string(node), std::string(node)});
  execute(task, std::move(outcome));
  if (task.state().status == Status::FAILED) raise_failure_alert(task);
}

void TaskLifecycle::erase_task(ActiveTask& task, std::string_view by) {
  send_to_finished_task(
      task, command::Erase{get_failed_by(shard_.log, task.state()), find_successor(shard_.log, task.state())},
      by);
}

void TaskLifecycle::track_acknowledgement(ActiveTask& task, command::TrackAcknowledgement command) {
  send_to_finished_task(task, std::move(command), by_server);
}

void TaskLifecycle::send_to_finished_task(ActiveTask& task, Command command, std::string_view by) {
  const CommitLog::Step step(shard_.log);
  std::string queue(to_view(read_event(shard_.log, task.id(), task.state().last).queue()));
  send_command(task, std::move(command), {shard_.time.now, std::string(by), std::move(queue)});
}

Rejection TaskLifecycle::send_command(ActiveTask& task, Command&& command, CommandContext&& context) {
  constexpr auto untracked = AcknowledgementStatus::none;
  if (can_succeed(command)) {
    const PartnerState* partner = shard_.queueing.get_queue(task).partner.get();
    if (const auto* settings = partner ? partner->settings->acknowledgement.get() : nullptr) {
      skip_if_corrupt(task.id(), [&] {
        context.acknowledgement = get_initial_acknowledgement(shard_.log, task.task(), *settings);
      });
    }
  }
  const bool was_tracked = task.state().acknowledgement != untracked;
  const Rejection rejection = shard_.tasks.send_command(task, std::move(command), std::move(context));
  if (was_tracked || task.state().acknowledgement != untracked)
    shard_.acknowledgements.update_task(task.state(), read_event(shard_.log, task.id(), task.state().last));
  return rejection;
}

void TaskLifecycle::handle_event(ActiveTask& task, const TaskState& before, std::string_view by) {
  if (task.spec().is_inbound()) return;
  DispatchQueue& queue = *task.queue;
  const TaskState& after = task.state();
  const bool was_unfinished = before.seq && !is_final(before.status);
  const bool has_attempt_ended = before.attempt_seq && !after.attempt_seq;

  if (was_unfinished && is_waiting(before.status)) shard_.queueing.dequeue_task(queue, before, &task.spec());
  if (after.attempt_seq && !before.attempt_seq) shard_.queues.add_running(queue, after, task.spec(), 1);
  if (has_attempt_ended) {
    shard_.leases.erase(after.id);
    shard_.tasks.mark_idle(after.id);
    shard_.queues.add_running(queue, after, task.spec(), -1);
    shard_.queues.mark_dirty(queue);
  }

  if (!was_unfinished) {
    shard_.queueing.add_unfinished_task(queue, after, &task.spec());
  } else if (is_final(after.status)) {
    handle_task_end(task, before, by);
  } else {
    shard_.queueing.enqueue_task(queue, after, &task.spec());
    // An ancestor's interrupt that the attempt rejected must stop the retry.
    if (has_attempt_ended && task.spec().parent()) shard_.reevaluations.push(after.id);
  }

  if (after.has_children) {
    // A workflow's end also stops the children of its compensation.
    const bool is_new_interrupt = (after.interrupt_requested && !before.interrupt_requested) ||
                                  (after.is_workflow && after.run_state == RunState::INTERRUPTED);
    shard_.reevaluations.push(after.id, is_new_interrupt ? Reevaluation::Reason::ancestor_interrupted
                                                         : Reevaluation::Reason::relation_changed);
  }
  if (after.is_workflow || after.has_entries) shard_.histories.release_history(after);
  reconcile_status(task);
}

void TaskLifecycle::handle_task_end(ActiveTask& task, const TaskState& before, std::string_view by) {
  DispatchQueue& queue = *task.queue;
  const TaskState& after = task.state();
  shard_.queueing.remove_ended_task(queue, after);
  const TaskId successor = find_successor(shard_.log, after);
  if (successor) create_task(make_successor(shard_.log, task.task(), before), by);
  shard_.relations.remove_ended_task(task.task(), successor);
  if (!successor && task.spec().awaited()) signal_parent(task.task());
  if (const TaskId cause = get_failed_by(shard_.log, after)) shard_.index.add_failure(cause, after);
  if (after.status != Status::FAILED && after.status != Status::ABORTED) return;
  raise_failure_alert(task);
  if (queue.partner && !task.spec().is_unusable_record())
    shard_.partner_changes.execute(
        queue, partner_command::OpenGap{after.id, std::string(get_status_name(after.status))});
}

void TaskLifecycle::raise_failure_alert(const ActiveTask& task) const {
  // A failing alert, or work that it started, would otherwise cause alerts without end.
  for (std::optional<Task> ancestor = task.task(); ancestor; ancestor = shard_.tasks.find_parent(*ancestor)) {
    if (is_alert_type(to_view(ancestor->spec().message_type()))) return;
  }
  const QueueKey& key = task.queue->key;
  const bool is_delivery = task.task().is_delivery();
  shard_.alerts.raise_alert(
      key.domain, task.state().status == Status::FAILED ? alert_type::task_failed : alert_type::task_aborted,
      {.subject = is_delivery ? EntityType::partner : EntityType::service,
       .name = is_delivery ? key.partner : key.service,
       .tasks = {task.id()}});
}

void TaskLifecycle::signal_parent(const Task& child) {
  if (ActiveTask* parent = shard_.tasks.activate(parse_stored_id(child.spec().parent())))
    execute(*parent, make_child_signal(shard_.tasks, child));
}

void TaskLifecycle::reconcile_status(ActiveTask& task) {
  const DispatchQueue& queue = shard_.queueing.get_queue(task);
  if (queue.is_status_outdated(task.state().status)) execute(task, command::ReconcileStatus{queue.is_held()});
}

void TaskLifecycle::fail_unstarted(ActiveTask& task, command::FailUnstarted command) {
  if (execute(task, std::move(command)) == Rejection::none && task.spec().steps())
    reevaluate_children(task.id());
}

void TaskLifecycle::reevaluate_children(TaskId parent, Reevaluation::Reason reason) {
  for (const TaskId child : shard_.index.list_children(parent)) shard_.reevaluations.push(child, reason);
}

}  // namespace waybill
