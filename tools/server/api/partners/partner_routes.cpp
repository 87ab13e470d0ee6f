// The routes under /v1/partners.
#include "projections/runtime/view_reader.hpp"
#include "tools/server/api/entities/entity_routes.hpp"
#include "tools/server/api/entities/patch_route.hpp"
#include "tools/server/api/entities/plan_route.hpp"
#include "tools/server/api/partners/partner_json.hpp"
#include "tools/server/api/routes.hpp"

namespace waybill::api {
namespace {

const EntityKind partner_kind{
    EntityType::partner, "partners",
    [](JsonWriter& out, const Entity& partner, ViewReader&) { write_partner(out, partner); }};

EntityFilter filter_partners(const Call& call) {
  return [held = call.get_boolean_parameter("held")](const Entity& partner, ViewReader&) {
    return !held || partner.runtime_state->held == *held;
  };
}

void hold_named_partner(const Clock& clock, const CallPtr& call) {
  change_entity(call, partner_kind, read_hold(*call, EntityType::partner, clock.now()));
}

}  // namespace

void add_partner_routes(Routes& routes, const EngineSettings& settings, const Clock& clock) {
  routes.push_back(make_list_route(partner_kind, {"held"}, filter_partners));
  routes.push_back(make_get_route(partner_kind));
  const auto read = [&settings](Call& call, json::Value body, Entity& partner) {
    // No setting is required, so a forgotten body would remove all of them.
    if (call.body().empty())
      throw make_invalid_request("the body is empty; it must have the partner's settings");
    read_partner(body, settings, partner);
  };
  add_put_and_patch_routes(routes, partner_kind, make_put_route(partner_kind, Right::administer, read),
                           partner_fields, std::bind_front(adjust_partner_settings, std::cref(settings)));
  routes.push_back(make_plan_route(partner_kind, Right::administer, read));
  routes.push_back(make_delete_route(partner_kind, Right::administer));
  routes.push_back(run_on_home_shard({"POST", "/v1/partners/{name}/hold", Right::operate, Scope::domain,
                                      std::bind_front(hold_named_partner, std::cref(clock))}));
  routes.push_back(make_action_route(partner_kind, "release", ChangeType::release, Right::operate));
}

}  // namespace waybill::api
