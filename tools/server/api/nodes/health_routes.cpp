// GET /healthz and GET /readyz.
#include "tools/server/api/nodes/health.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {
namespace {

void respond_with_readiness(const Node& node, const cluster::Cluster* cluster, const CallPtr& call) {
  if (const char* reason = find_unready_reason(node, cluster))
    throw RequestError(ErrorKind::unavailable, "not_ready", reason);
  call->exchange().respond(make_health_response());
}

}  // namespace

void add_health_routes(Routes& routes, const Node& node, const cluster::Cluster* cluster) {
  routes.push_back({"GET", "/healthz", Right::none, Scope::none,
                    [](const CallPtr& call) { call->exchange().respond(make_health_response()); }});
  routes.push_back({"GET", "/readyz", Right::none, Scope::none,
                    std::bind_front(respond_with_readiness, std::cref(node), cluster)});
}

}  // namespace waybill::api
