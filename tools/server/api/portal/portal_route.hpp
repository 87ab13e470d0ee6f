// What the routes under /v1/portal share. They have their own JSON writers, so that a field that is added for
// operators never reaches a partner.
#pragma once

#include "projections/runtime/view_reader.hpp"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

/// Throws a 401 if the partner of `grant` has been deleted, even if another has its name now. `partner` is
/// the one with that name, or null.
void check_granted_partner(const schema::GrantT& grant, const Entity* partner);
/// Throws as `check_granted_partner` does.
Entity get_granted_partner(ViewReader& views, const schema::GrantT& grant);

/// `handle` runs on a reader thread, with the caller's partner.
Route make_portal_route(std::string_view method, std::string_view path_suffix,
                        std::function<void(const CallPtr&, ViewReader&, const Entity& partner)> handle,
                        std::vector<std::string_view> parameters = {});

}  // namespace waybill::api
