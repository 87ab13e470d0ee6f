// Given/when/then helpers for the rules of partners, queues and accounts.
#pragma once

#include <optional>

#include "events/entity/entity.hpp"
#include "events/support/request_error.hpp"

namespace waybill::test {

struct EntityScenario {
  /// Applies `change` to `entity`. Returns the change's type, or "nothing".
  std::string record(const std::optional<EntityChange>& change) {
    if (!change) return "nothing";
    apply(entity, *change);
    return EnumNameVerb(change->verb);
  }
  const EntityState& state() const { return *entity.runtime_state; }

  Entity entity;
  /// 2027-01-04T09:30:00Z
  ChangeContext context{.now = 1'799'055'000'000};
};

/// The code of the RequestError that `function` throws, or "none".
template <class Function>
std::string catch_error_code(Function function) {
  try {
    function();
  } catch (const RequestError& error) {
    return error.code;
  }
  return "none";
}

}  // namespace waybill::test
