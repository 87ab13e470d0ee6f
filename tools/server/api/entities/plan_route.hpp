// Shows what a PUT would change, for `waybill apply`.
#pragma once

#include "tools/server/api/entities/entity_routes.hpp"

namespace waybill::api {

/// POST /v1/PLURAL/{name}/plan accepts the body of the PUT, and stores nothing. Pass the PUT's `right` and
/// `read`. It responds with `before` and `after`, which differ only in their settings.
Route make_plan_route(const EntityKind& kind, Right right,
                      std::function<void(Call&, json::Value, Entity&)> read);

}  // namespace waybill::api
