#include "events/queue/decide.hpp"

#include "events/calendar/calendar.hpp"
#include "events/entity/errors.hpp"
#include "events/entity/precondition.hpp"
#include "events/partner/failure_policy.hpp"

namespace waybill {
namespace {

/// 0 if there is none. Throws a RequestError if this machine lacks the time zone.
Timestamp find_next_drain(const schema::QueueT& settings, Timestamp after) {
  if (settings.cron.empty()) return 0;
  return Calendar::from_cron(settings.cron, settings.zone).find_next_after(after).value_or(0);
}

/// One overload for each command.
struct QueueDecider {
  using Result = std::optional<EntityChange>;

  Result operator()(const queue_command::StartDrain& drain) const {
    EntityChange change = make_change(ChangeType::drain, queue, context);
    EntityState& state = *change.entity->runtime_state;
    if (drain.is_scheduled) state.next_run = find_next_drain(*queue.queue, context.now);
    add_idempotency_key(state, drain.idempotency_key);
    state.drain_from = drain.from;
    state.last_run = context.now;
    state.drain_succeeded = state.drain_failed = state.drain_skipped_partners = 0;
    return change;
  }

  Result operator()(const queue_command::CountOutcomes& counts) const {
    if (!counts.succeeded && !counts.failed && !counts.skipped_partners) return std::nullopt;
    EntityChange change = make_change(ChangeType::drain, queue, context);
    EntityState& state = *change.entity->runtime_state;
    state.drain_succeeded += counts.succeeded;
    state.drain_failed += counts.failed;
    state.drain_skipped_partners += counts.skipped_partners;
    return change;
  }

  Result operator()(queue_command::FinishDrain) const {
    EntityChange change = make_change(ChangeType::finish_drain, queue, context);
    change.entity->runtime_state->drain_from = 0;
    return change;
  }

  Result operator()(queue_command::CheckSettings) const {
    std::string message;
    try {
      find_next_drain(*queue.queue, context.now);
    } catch (const RequestError& error) {
      message = error.what();
    }
    if (message == queue.runtime_state->settings_error) return std::nullopt;
    EntityChange change =
        make_change(message.empty() ? ChangeType::release : ChangeType::hold, queue, context, message);
    change.entity->runtime_state->settings_error = message;
    return change;
  }

  const Entity& queue;
  const ChangeContext& context;
};

}  // namespace

std::optional<EntityChange> decide_queue(const Entity& queue, const QueueCommand& command,
                                         const ChangeContext& context) {
  return std::visit(QueueDecider{queue, context}, command);
}

EntityChange decide_queue_put(const Entity* current, Entity requested, const ChangeContext& context) {
  requested.runtime_state = current ? clone(current->runtime_state) : std::make_unique<EntityState>();
  requested.runtime_state->next_run = find_next_drain(*requested.queue, context.now);
  requested.runtime_state->settings_error.clear();
  return make_change(ChangeType::put, requested, context);
}

EntityChange decide_queue_removal(const Entity& queue, std::string_view partner,
                                  const ChangeContext& context) {
  if (!partner.empty()) throw make_entity_in_use(queue, fmt::format("partner {} names it", partner));
  return make_change(ChangeType::remove, queue, context);
}

bool belongs_to_drain(FrameSource& frames, const Entity& queue, const TaskState& task, Timestamp now) {
  const Position drain_from = queue.runtime_state->drain_from;
  if (task.run_state != RunState::QUEUED || task.created >= drain_from) return false;
  if (task.attempted < drain_from) return task.attempted || task.next_attempt_at <= now;
  return task.outcome > task.attempted &&
         is_repeated_in_drain(read_event(frames, task.id, task.outcome).cause());
}

bool is_missed_by_drain(const Entity& queue, const TaskState& task) {
  const Position drain_from = queue.runtime_state->drain_from;
  return task.created < drain_from && task.attempted < drain_from;
}

}  // namespace waybill
