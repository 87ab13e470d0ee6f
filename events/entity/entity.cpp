#include "events/entity/entity.hpp"

#include "events/support/buffers.hpp"

namespace waybill {
namespace {

void copy_entity(Entity& to, const Entity& from, ChangeType verb) {
  to.subject = from.subject;
  to.domain = from.domain;
  to.name = from.name;
  to.runtime_state = from.runtime_state ? clone(from.runtime_state) : std::make_unique<EntityState>();
  if (!has_settings(verb)) return;
  to.partner = clone(from.partner);
  to.queue = clone(from.queue);
  to.schedule = clone(from.schedule);
  to.user = clone(from.user);
  to.domain_settings = clone(from.domain_settings);
  to.service = clone(from.service);
  to.alert_digest = clone(from.alert_digest);
  to.alert_receipts = clone(from.alert_receipts);
  to.partial_messages.clear();
  for (const auto& message : from.partial_messages) to.partial_messages.push_back(clone(message));
}

}  // namespace

bool has_settings(ChangeType type) {
  return type == ChangeType::put || type == ChangeType::rotate_token || type == ChangeType::revoke_token ||
         type == ChangeType::reencrypt || type == ChangeType::sign_in || type == ChangeType::sign_out;
}

void apply(Entity& entity, const EntityChange& change) {
  copy_entity(entity, *change.entity, change.verb);
  for (const schema::SourceOffset& offset : change.entity->source_offsets) {
    const std::size_t index = offset.partition();
    if (index >= entity.source_offsets.size()) entity.source_offsets.resize(index + 1);
    entity.source_offsets[index] = offset;
  }
  if (!entity.created_at) entity.created_at = change.at;
  entity.updated_at = change.at;
}

EntityChange make_change(ChangeType verb, const Entity& after, std::int64_t at, std::string by,
                         std::string reason) {
  EntityChange change;
  change.verb = verb;
  change.at = at;
  change.by = std::move(by);
  change.reason = std::move(reason);
  change.entity = std::make_unique<Entity>();
  copy_entity(*change.entity, after, verb);
  return change;
}

}  // namespace waybill
