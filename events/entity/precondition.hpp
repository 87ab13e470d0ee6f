// Conditions under which a request changes an entity: entity tags, and idempotency keys.
#pragma once

#include <string>
#include <string_view>

#include "events/entity/entity.hpp"

namespace waybill {

/// A quoted hash of the settings and the creation time. It ignores the runtime state, so that a hold or a run
/// does not conflict with an edit.
std::string compute_etag(const Entity& entity);

/// The values of the headers If-Match and If-None-Match. An empty one always holds.
struct Preconditions {
  std::string_view if_match;
  std::string_view if_none_match;
};

/// Throws a RequestError unless both hold for `current`, which is null if `requested` does not exist.
void check_preconditions(const Entity* current, const Entity& requested, const Preconditions& preconditions);

/// Whether one of the entity's latest actions had `key`. False for an empty key.
bool has_idempotency_key(const Entity& entity, std::string_view key);
/// Does nothing for an empty key.
void add_idempotency_key(EntityState& state, std::string_view key);

}  // namespace waybill
