#include "tests/simulation/idle_audit.hpp"

#include <algorithm>

#include "events/task/decide.hpp"
#include "events/task/kinds.hpp"

namespace waybill::simulation {
namespace {

bool is_blocked(const History& history, const TaskRecord& task) {
  if (task.spec().is_step() && is_waiting(task.parent->state.status)) return true;
  if (const auto* after = task.spec().after()) {
    for (const flatbuffers::String* dependency : *after) {
      if (history.get_last_successor(parse_stored_id(dependency)).is_unfinished()) return true;
    }
  }
  return !task.mediation_key.empty() && std::ranges::any_of(history.tasks, [&](const auto& entry) {
    const TaskRecord& other = entry.second;
    return &other != &task && other.is_unfinished() && other.mediation_key == task.mediation_key;
  });
}

/// Considers only this partner's limits: another partner's tasks must never block `task`.
bool is_blocked_by_partner(const TaskRecord& task, const Entity& partner, Timestamp now) {
  const schema::PartnerT& settings = *partner.partner;
  if (partner.runtime_state->paused_until > now) return true;
  if (partner.runtime_state->held || !settings.queue.empty() || task.state.next_attempt_at > now) return true;
  std::uint32_t running_count = 0;
  for (const TaskRecord* other : task.queue->tasks) {
    running_count += other->state.attempt_seq != 0;
    if (settings.ordered && other->is_unfinished() && other->state.order < task.state.order) return true;
  }
  if (running_count >= (settings.ordered ? 1 : settings.concurrency)) return true;
  return settings.rate && std::ranges::count_if(task.queue->starts, [&](const QueueRecord::Start& start) {
                            return start.counted_until >= now;
                          }) >= settings.rate->limit;
}

/// Returns why `task` should have advanced, or an empty string.
std::string_view find_overdue_work(const History& history, const TaskRecord& task, Timestamp now) {
  const TaskState& state = task.state;
  if (state.attempt_seq) return {};
  if (is_active(state.status)) {
    return std::ranges::any_of(task.children, &TaskRecord::is_unfinished) ? "" : "its children have ended";
  }
  if (task.parent && !task.parent->removal_commit && task.parent->state.interrupt_requested &&
      !state.was_restarted && (!is_resumable(state) || check_interrupt(task) == Rejection::none)) {
    return "its parent was interrupted";
  }
  const Entity* partner = task.queue->partner->latest();
  if (partner && get_reconciled_status(state.status, partner->runtime_state->held,
                                       !partner->partner->queue.empty()) != state.status) {
    return "its partner's hold or queue has changed";
  }
  const auto service =
      history.entities.find({EntityType::service, std::string(task.domain()), task.queue->name.service});
  const Entity* stored_service = service == history.entities.end() ? nullptr : service->second.latest();
  const bool is_held = stored_service && stored_service->runtime_state->held;
  if (!task.is_delivery() && is_held != (state.status == Status::HELD))
    return "its service's hold has changed";
  if (state.is_suspended) {
    if (state.next_attempt_at) return state.next_attempt_at > now ? "" : "its wait is over";
    return std::ranges::any_of(task.children, &TaskRecord::is_unfinished)
               ? ""
               : "the child that it awaits has ended";
  }
  if (state.run_state == RunState::MEDIATING) return is_blocked(history, task) ? "" : "nothing blocks it";
  if (task.spec().steps() && !is_held && state.next_attempt_at <= now) return "its steps could start";
  return partner && !is_blocked_by_partner(task, *partner, now) ? "it could be sent" : "";
}

}  // namespace

void check_idle(World& world, const History& history) {
  const Timestamp now = world.clock.now();
  for (const auto& [id, task] : history.tasks) {
    // A removed task's successors cannot be found.
    if (task.failed_by && !task.state.is_erased && !task.removal_commit &&
        !history.tasks.at(task.failed_by).removal_commit) {
      const TaskRecord& cause = history.get_last_successor(task.failed_by);
      world.require(cause.removal_commit || has_failed(cause.state),
                    "{} stays FAILED by {}, which was restarted", task.name(), cause.name());
    }
    if (!task.is_unfinished()) continue;
    const std::string_view work = find_overdue_work(history, task, now);
    world.require(work.empty(), "{} remains {} although {}", to_view(task.creation().task()),
                  get_status_name(task.state.status), work);
  }
  for (const auto& [key, record] : history.entities) {
    const Entity* entity = record.latest();
    if (!entity) continue;
    const EntityState& entity_state = *entity->runtime_state;
    const bool is_active_schedule =
        entity->schedule && entity->schedule->target == "$any" && entity_state.next_run;
    world.require(!is_active_schedule || entity_state.next_run > now, "schedule {} is due and does not fire",
                  entity->name);
    world.require(!entity_state.hold_until || entity_state.hold_until > now,
                  "the hold of {} is past its hold_until", entity->name);
  }
}

}  // namespace waybill::simulation
