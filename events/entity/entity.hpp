// Partners, queues, schedules, users and domains, and the one fold of their changes.
#pragma once

#include <string>
#include <string_view>

#include "events/support/time.hpp"
#include "schemas/entity_generated.h"

namespace waybill {

// The schema's names are stored, so they stay.
using EntityType = schema::Subject;
using ChangeType = schema::Verb;
using EntityState = schema::StandingT;
using EntityChange = schema::ChangeT;
using Entity = schema::EntityT;

/// The `by` of an event or a change that no user caused.
inline constexpr std::string_view by_server = "waybill";

/// When and in whose name a change is made.
struct ChangeContext {
  Timestamp now = 0;
  std::string_view by = by_server;
};

/// Whether entities of this type are in `account_shard`, and every node has a copy of them.
constexpr bool is_account_type(EntityType type) {
  return type == EntityType::user || type == EntityType::domain || type == EntityType::service;
}

/// Whether entities of this type are the server's own state, which no route, audit trail or topic shows.
constexpr bool is_internal_type(EntityType type) {
  return type == EntityType::alert_digest || type == EntityType::source || type == EntityType::control_number;
}

/// Whether a change of this type stores the entity's settings, in addition to its runtime state.
bool has_settings(ChangeType type);

/// For any type but `remove`, which ends the entity. Afterwards `entity` always has a `runtime_state`.
void apply(Entity& entity, const EntityChange& change);

/// The change that turns an entity into `after`. It has the settings only if `type` changes them.
EntityChange make_change(ChangeType type, const Entity& after, Timestamp at, std::string by,
                         std::string reason = {});
inline EntityChange make_change(ChangeType type, const Entity& after, const ChangeContext& context,
                                std::string reason = {}) {
  return make_change(type, after, context.now, std::string(context.by), std::move(reason));
}

}  // namespace waybill
