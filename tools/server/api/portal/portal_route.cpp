#include "tools/server/api/portal/portal_route.hpp"

#include <fmt/format.h>

namespace waybill::api {

void check_granted_partner(const schema::GrantT& grant, const Entity* partner) {
  if (partner && partner->created_at == grant.partner_created_at) return;
  throw RequestError(ErrorKind::unauthenticated, "unauthorized",
                     fmt::format("the token's partner {} has been deleted", grant.partner));
}

Entity get_granted_partner(ViewReader& views, const schema::GrantT& grant) {
  auto partner = views.find_entity(EntityType::partner, grant.domain, grant.partner);
  check_granted_partner(grant, partner ? &*partner : nullptr);
  return std::move(partner).value();
}

Route make_portal_route(std::string_view method, std::string_view path_suffix,
                        std::function<void(const CallPtr&, ViewReader&, const Entity& partner)> handle,
                        std::vector<std::string_view> parameters) {
  auto read_partner = [handle = std::move(handle)](const CallPtr& call) {
    call->read_views([call, handle](ViewReader& views) {
      handle(call, views, get_granted_partner(views, call->caller().partner_grant.value()));
    });
  };
  return run_on_home_shard({method, fmt::format("/v1/portal{}", path_suffix), Right::portal, Scope::partner,
                            std::move(read_partner), std::move(parameters)});
}

}  // namespace waybill::api
