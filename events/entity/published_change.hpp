// What the topics and the event stream publish of entities, and for them.
#pragma once

#include <functional>

#include "events/commit/frame.hpp"
#include "events/entity/entity.hpp"
#include "events/support/buffers.hpp"

namespace waybill {

inline bool has_publish_output(const Entity& domain) {
  return domain.domain_settings && domain.domain_settings->publish_output;
}

/// An allow-list, so that a new type of entity stays private.
constexpr bool is_published_type(EntityType type) {
  return type == EntityType::partner || type == EntityType::schedule;
}

/// Returns null unless `frame` is a change that is published.
inline const schema::Change* find_published_change(const Frame& frame) {
  if (frame.kind != FrameKind::change) return nullptr;
  const auto& change = get_root<schema::Change>(frame.body);
  const bool is_published =
      is_published_type(change.entity()->subject()) && change.verb() != ChangeType::reencrypt;
  return is_published ? &change : nullptr;
}

/// Returns the JSON of a published change. Thread-safe.
using ChangeFormatter = std::function<std::string(const Frame& frame)>;

}  // namespace waybill
