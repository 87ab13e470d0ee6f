#include "tools/server/api/routes.hpp"

#include "projections/runtime/views.hpp"
#include "tools/server/cluster/cluster.hpp"
#include "tools/server/engine/engine.hpp"

namespace waybill::api {

Routes make_routes(Engine& engine, const Settings& settings, const http::Server& server) {
  const ShardAccess shards = engine.get_shard_access();
  const AccountCache& accounts = shards.accounts;
  const CommandDomains& command_domains = engine.command_domains();
  const Clock& clock = engine.clock();

  Routes routes;
  add_query_routes(routes, shards.calls);
  add_submit_routes(routes, shards.journal.shard_count(), command_domains);
  add_claim_routes(routes, engine.settings().node.incarnation, settings.waiting_claims_max);
  add_report_routes(routes);
  add_task_action_routes(routes);
  add_workflow_routes(routes);
  add_bulk_routes(routes, clock);
  add_stats_route(routes);
  add_failures_route(routes);
  engine.add_commit_listener(add_event_stream_route(routes, shards));
  add_document_routes(routes, shards.calls);
  add_document_upload_route(routes, command_domains);
  add_inbound_route(routes);
  add_as2_route(routes, shards.calls, engine.settings(), engine.as2_threads());
  add_partner_routes(routes, engine.settings(), clock);
  add_partner_test_route(routes, engine.settings());
  add_queue_routes(routes);
  add_portal_delivery_routes(routes, shards.calls);
  add_portal_settings_routes(routes, engine.settings());
  add_schedule_routes(routes, accounts, command_domains, clock);
  add_source_routes(routes, engine.sources());
  add_user_routes(routes, shards, engine.settings().node.is_read_only);
  add_domain_routes(routes, shards, engine.sources());
  add_service_routes(routes, shards, command_domains, clock);
  add_sign_on_routes(routes, settings.oidc, engine.settings(), engine.background_jobs());
  add_audit_route(routes);
  add_health_routes(routes, shards.node, shards.cluster);
  add_node_routes(routes, engine.settings());
  add_secret_routes(routes);
  if (shards.cluster) add_peer_routes(routes, shards.cluster->tickets());
  engine.add_commit_listener(add_metrics_route(routes, shards, engine.sources(), server, clock));
  add_dashboard_routes(routes);
  return routes;
}

}  // namespace waybill::api
