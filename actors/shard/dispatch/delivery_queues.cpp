#include "actors/shard/dispatch/delivery_queues.hpp"

#include <utility>

#include <spdlog/spdlog.h>

#include "events/entity/errors.hpp"
#include "events/entity/precondition.hpp"
#include "events/task/waits.hpp"

namespace waybill {

void DeliveryQueues::load(Entity stored) {
  Queue& queue = queues_[{stored.domain, stored.name}];
  const Entity& entity = queue.entity = std::move(stored);
  schedule_drain(entity);
  execute(queue, queue_command::CheckSettings{});
  if (const std::string& error = entity.runtime_state->settings_error; !error.empty())
    spdlog::error("queue {} of domain {} is held: {}", entity.name, entity.domain, error);
}

Reply DeliveryQueues::handle_change(const Request& request, schema::ChangeEntityT& change) {
  const Key key(request.domain, change.entity->name);
  const ChangeContext context{time_.now, request.by};
  if (change.verb == ChangeType::put) {
    const Entity* current = find(key.first, key.second);
    const EntityChange put = decide_queue_put(current, std::move(*change.entity), context);
    record_change(queues_[key], put);
    return make_entity_reply(queues_.at(key).entity, !current);
  }

  const auto found = queues_.find(key);
  if (found == queues_.end()) throw make_entity_not_found(*change.entity);
  Queue& queue = found->second;
  if (change.verb == ChangeType::drain) {
    if (!has_idempotency_key(queue.entity, change.idempotency_key))
      start_drain(queue, false, request.by, change.idempotency_key);
    return make_entity_reply(queue.entity);
  }
  if (change.verb != ChangeType::remove) throw make_unsupported_change(change.verb, queue.entity);
  const std::string partner = queue.partners.empty() ? "" : queue.partners.begin()->second->key.partner;
  log_.append(FrameKind::change, decide_queue_removal(queue.entity, partner, context));
  next_drains_.erase({get_next_drain(queue.entity), key});
  queues_.erase(found);
  return {};
}

void DeliveryQueues::execute(Queue& queue, const QueueCommand& command, std::string_view by) {
  if (const auto change = decide_queue(queue.entity, command, {time_.now, by})) record_change(queue, *change);
}

void DeliveryQueues::record_change(Queue& queue, const EntityChange& change) {
  Entity& entity = queue.entity;
  if (entity.runtime_state) next_drains_.erase({get_next_drain(entity), {entity.domain, entity.name}});
  log_.append(FrameKind::change, change);
  apply(entity, change);
  schedule_drain(entity);
}

void DeliveryQueues::schedule_drain(const Entity& queue) {
  if (const Timestamp next_drain = get_next_drain(queue))
    next_drains_.emplace(next_drain, Key(queue.domain, queue.name));
}

const Entity* DeliveryQueues::find(const std::string& domain, const std::string& name) const {
  const auto found = queues_.find({domain, name});
  return found == queues_.end() ? nullptr : &found->second.entity;
}

void DeliveryQueues::check_exists(const std::string& domain, const std::string& name) const {
  if (find(domain, name)) return;
  throw RequestError(ErrorKind::invalid_request, "unknown_queue",
                     fmt::format("queue {0} does not exist; PUT /v1/queues/{0} first", name), "queue");
}

std::vector<DispatchQueue*> DeliveryQueues::list_partners(const std::string& domain,
                                                          const std::string& name) const {
  std::vector<DispatchQueue*> partners;
  if (const auto queue = queues_.find({domain, name}); queue != queues_.end()) {
    for (const auto& [serial, partner] : queue->second.partners) partners.push_back(partner);
  }
  return partners;
}

void DeliveryQueues::attach_partner(DispatchQueue& partner) {
  if (partner.get_delivery_queue().empty()) return;
  Queue& queue = queues_.at(make_key(partner));
  queue.partners[partner.serial] = &partner;
  if (queue.entity.runtime_state->drain_from) start_partner_drain(queue, partner);
}

void DeliveryQueues::detach_partner(DispatchQueue& partner) {
  if (partner.get_delivery_queue().empty()) return;
  if (partner.partner->drain_cursor) finish_partner_drain(partner);
  queues_.at(make_key(partner)).partners.erase(partner.serial);
}

void DeliveryQueues::start_drain(Queue& queue, bool is_scheduled, std::string_view by,
                                 std::string idempotency_key) {
  const CommitLog::Step step(log_);
  execute(queue, queue_command::StartDrain{log_.end(), is_scheduled, std::move(idempotency_key)}, by);
  for (const auto& [serial, partner] : queue.partners) start_partner_drain(queue, *partner);
  if (!queue.draining_count) execute(queue, queue_command::FinishDrain{});
}

void DeliveryQueues::start_partner_drain(Queue& queue, DispatchQueue& partner) {
  queue.draining_count += !partner.partner->drain_cursor;
  partner.partner->drain_cursor = Rank{};
  // Each drain probes an open breaker again.
  if (partner.partner->state().held_by_breaker) partner.partner->breaker.outage_count = 0;
  dispatch_queues_.mark_dirty(partner);
}

void DeliveryQueues::record_drain_outcomes(DispatchQueue& partner, bool is_skipped) {
  PartnerState& state = *partner.partner;
  execute(queues_.at(make_key(partner)),
          queue_command::CountOutcomes{std::exchange(state.drain_succeeded, 0),
                                       std::exchange(state.drain_failed, 0), is_skipped});
}

void DeliveryQueues::finish_partner_drain(DispatchQueue& partner, bool is_blocked) {
  record_drain_outcomes(partner, is_blocked || (partner.is_held() && partner.unfinished_count));
  partner.partner->drain_cursor.reset();
  Queue& queue = queues_.at(make_key(partner));
  if (--queue.draining_count == 0) execute(queue, queue_command::FinishDrain{});
}

std::optional<Timestamp> DeliveryQueues::get_next_due() const {
  return next_drains_.empty() ? std::nullopt : std::optional(next_drains_.begin()->first);
}

void DeliveryQueues::start_due_drains(std::size_t count_max) {
  for (; count_max && !next_drains_.empty() && next_drains_.begin()->first <= time_.now; --count_max)
    start_drain(queues_.at(next_drains_.begin()->second), true, by_server);
}

}  // namespace waybill
