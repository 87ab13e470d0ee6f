// The errors that changes to every type of entity share.
#pragma once

#include <fmt/format.h>

#include "events/entity/entity.hpp"
#include "events/support/buffers.hpp"
#include "events/support/limits.hpp"
#include "events/support/request_error.hpp"

namespace waybill {

inline RequestError make_entity_not_found(const Entity& entity) {
  return make_not_found(fmt::format("there is no {} {}", EnumNameSubject(entity.subject), entity.name));
}

inline RequestError make_entity_in_use(const Entity& entity, std::string_view reason) {
  return {ErrorKind::conflict, "in_use",
          fmt::format("{} {} is in use: {}", EnumNameSubject(entity.subject), entity.name, reason)};
}

inline RequestError make_unsupported_change(ChangeType type, const Entity& entity) {
  return make_invalid_request(
      fmt::format("cannot {} a {}", EnumNameVerb(type), EnumNameSubject(entity.subject)));
}

inline void check_entity_size(const Entity& entity) {
  if (pack(entity).size() <= limits::entity_bytes_max) return;
  throw make_too_large(fmt::format("the settings of a {} must be at most {} bytes",
                                   EnumNameSubject(entity.subject), limits::entity_bytes_max));
}

}  // namespace waybill
