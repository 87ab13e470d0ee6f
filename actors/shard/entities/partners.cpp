#include "actors/shard/entities/partners.hpp"

#include <spdlog/spdlog.h>

#include "events/entity/errors.hpp"
#include "events/partner/decide.hpp"

namespace waybill {

void Partners::load(Entity partner) const {
  DispatchQueue& queue = queues.get_or_create(partner.domain, {}, partner.name);
  queue.partner = std::make_unique<PartnerState>(std::move(partner));
  activate_settings(queue);
}

Reply Partners::handle_change(const Request& request, schema::ChangeEntityT& change,
                              std::string_view schedule) const {
  DispatchQueue* queue = queues.find_partner(request.domain, change.entity->name);
  if (change.expected) check_partner_matches(queue ? &queue->partner->entity : nullptr, *change.expected);
  if (change.verb == ChangeType::put) return put_partner(request, std::move(*change.entity));
  if (!queue) throw make_entity_not_found(*change.entity);
  switch (change.verb) {
    case ChangeType::remove:
      remove_partner(*queue, schedule, request.by);
      return {};
    case ChangeType::hold:
      changes.execute(*queue, partner_command::Hold{change.reason, change.until}, request.by);
      break;
    case ChangeType::release:
      check_can_release(queue->partner->entity);
      changes.execute(*queue, partner_command::EndPause{});
      changes.execute(*queue, partner_command::Release{}, request.by);
      break;
    case ChangeType::poll:
      changes.execute(*queue, partner_command::RecordPoll{change.reason});
      break;
    default:
      throw make_unsupported_change(change.verb, *change.entity);
  }
  return make_entity_reply(queue->partner->entity);
}

// The executor keeps the settings that it has, and so its connections and OAuth tokens.
void Partners::reencrypt_all() const {
  if (!reencrypt_credentials) return;
  for (DispatchQueue* queue : queues.list_for_service({})) {
    auto settings = queue->partner ? reencrypt_credentials(queue->partner->entity) : nullptr;
    if (!settings) continue;
    EntityChange change = make_change(ChangeType::reencrypt, queue->partner->entity, {time.now});
    change.entity->partner = std::move(settings);
    log.append(FrameKind::change, change);
    apply(queue->partner->entity, change);
  }
}

Reply Partners::put_partner(const Request& request, Entity requested) const {
  // The node that received the request may have had another active secret.
  if (auto reencrypted = reencrypt_credentials ? reencrypt_credentials(requested) : nullptr)
    requested.partner = std::move(reencrypted);
  if (!requested.partner->queue.empty())
    delivery_queues.check_exists(request.domain, requested.partner->queue);
  const DispatchQueue* existing = queues.find_partner(request.domain, requested.name);
  const EntityChange change = decide_partner_put(existing ? &existing->partner->entity : nullptr,
                                                 std::move(requested), {time.now, request.by});
  const schema::PartnerT& settings = *change.entity->partner;
  const std::shared_ptr<const schema::PartnerT> previous = existing ? existing->partner->settings : nullptr;
  if (existing && existing->unfinished_count && settings.url.empty())
    throw make_entity_in_use(*change.entity, "url is required while it has unfinished deliveries");
  if (previous && previous->ordered != settings.ordered) {
    const std::string cycle = relations.describe_cycle_after_reordering(existing->key, settings.ordered);
    if (!cycle.empty())
      throw RequestError(ErrorKind::conflict, "dependency_cycle", "changing ordered " + cycle);
  }

  const CommitLog::Step step(log);
  DispatchQueue& queue = queues.get_or_create(request.domain, {}, change.entity->name);
  if (!queue.partner) queue.partner = std::make_unique<PartnerState>();
  PartnerState& partner = *queue.partner;
  log.append(FrameKind::change, change);
  apply(partner.entity, change);
  activate_settings(queue);

  if (previous && previous->url != settings.url) {
    partner.url_changed_at = log.end();
    changes.execute(queue, partner_command::EndPause{});
  }
  if (previous && (previous->queue != settings.queue || (settings.rate && !previous->rate)))
    changes.start_reconciliation(queue);
  if (partner.state().held_by_breaker && !settings.breaker)
    changes.execute(queue, partner_command::Release{"it has no breaker any more"}, request.by);
  queues.mark_dirty(queue);
  return make_entity_reply(partner.entity, !previous);
}

void Partners::remove_partner(DispatchQueue& queue, std::string_view schedule, std::string_view by) const {
  log.append(FrameKind::change,
             decide_partner_removal(queue.partner->entity, queue.unfinished_count, schedule, {time.now, by}));
  delivery_queues.detach_partner(queue);
  relations.set_ordered(queue.key, false);
  subscribers.set_subscriptions(queue.partner->entity, {});
  queue.partner.reset();
  queues.mark_dirty(queue);
}

void Partners::activate_settings(DispatchQueue& queue) const {
  PartnerState& partner = *queue.partner;
  const bool has_same_queue = partner.settings && partner.settings->queue == partner.entity.partner->queue;
  if (partner.settings && !has_same_queue) delivery_queues.detach_partner(queue);
  partner.settings = std::make_shared<const schema::PartnerT>(*partner.entity.partner);
  partner.open_interval = {};
  subscribers.set_subscriptions(partner.entity, partner.settings->subscriptions);
  if (!has_same_queue) delivery_queues.attach_partner(queue);
  relations.set_ordered(queue.key, partner.settings->ordered);

  // Stored settings can become unusable: this machine may lack their time zone, or have another secret.
  std::string message;
  try {
    partner.window = make_window_calendar(*partner.settings);
    if (check_credentials) check_credentials(partner.entity);
  } catch (const std::runtime_error& error) {
    message = error.what();
    spdlog::error("partner {} of domain {} is held: {}", queue.key.partner, queue.key.domain, message);
  }
  partner.poll.reset();
  if (partner.settings->poll && start_poll) partner.poll = start_poll(partner.entity);
  changes.execute(queue, partner_command::SetSettingsError{std::move(message)});
}

}  // namespace waybill
