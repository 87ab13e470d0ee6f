// The route table. Each `add_` function receives only the components that its handlers use.
#pragma once

#include <functional>
#include <memory>

#include "events/commit/commit.hpp"
#include "events/support/time.hpp"
#include "tools/server/api/routing/route.hpp"
#include "tools/server/api/settings.hpp"
#include "tools/server/engine/shard_access.hpp"
#include "tools/server/http/server.hpp"

namespace waybill {
class AccountCache;
class Engine;
class JobThreads;
class SourceConsumers;
class ThreadPool;
class ViewReader;
struct EngineSettings;
struct TaskState;
namespace cluster {
class Tickets;
}
}  // namespace waybill

namespace waybill::api {

/// Creates every route. Call it before the engine runs.
Routes make_routes(Engine& engine, const Settings& settings, const http::Server& server);

/// Returned for a route that must see every stored commit. Register it with `Engine::add_commit_listener`.
using CommitListener = std::function<void(const CommitPtr&)>;

// The arguments must outlive the routes. A `cluster` pointer is null on the embedded journal.

// tasks/
void add_submit_routes(Routes& routes, ShardId shard_count, const CommandDomains& command_domains);
void add_task_action_routes(Routes& routes);
void add_bulk_routes(Routes& routes, const Clock& clock);
void add_query_routes(Routes& routes, ShardCalls& calls);
/// A GET of /v1/tasks/{id} followed by `path_suffix`. `respond` runs on a reader thread.
Route make_task_query_route(std::string_view path_suffix,
                            std::function<void(const Call&, ViewReader&, const TaskState&)> respond,
                            std::vector<std::string_view> parameters = {});
void add_stats_route(Routes& routes);
void add_failures_route(Routes& routes);
[[nodiscard]] CommitListener add_event_stream_route(Routes& routes, const ShardAccess& shards);

// workers/
void add_claim_routes(Routes& routes, std::uint64_t incarnation, std::size_t waiting_max);
void add_report_routes(Routes& routes);

// workflows/
void add_workflow_routes(Routes& routes);

// documents/
void add_document_routes(Routes& routes, ShardCalls& calls);
void add_document_upload_route(Routes& routes, const CommandDomains& command_domains);
void add_inbound_route(Routes& routes);

// as2/
void add_as2_route(Routes& routes, ShardCalls& calls, const EngineSettings& settings, ThreadPool& threads);

// partners/
void add_partner_routes(Routes& routes, const EngineSettings& settings, const Clock& clock);
void add_partner_test_route(Routes& routes, const EngineSettings& settings);
void add_queue_routes(Routes& routes);

// portal/
void add_portal_delivery_routes(Routes& routes, ShardCalls& calls);
void add_portal_settings_routes(Routes& routes, const EngineSettings& settings);

// schedules/
void add_schedule_routes(Routes& routes, const AccountCache& accounts, const CommandDomains& command_domains,
                         const Clock& clock);

// sources/
void add_source_routes(Routes& routes, const SourceConsumers& consumers);

// accounts/
void add_user_routes(Routes& routes, const ShardAccess& shards, bool is_read_only);
void add_domain_routes(Routes& routes, const ShardAccess& shards, const SourceConsumers& sources);
void add_service_routes(Routes& routes, const ShardAccess& shards, const CommandDomains& command_domains,
                        const Clock& clock);

// sign_on/
void add_sign_on_routes(Routes& routes, const std::optional<OidcSettings>& oidc,
                        const EngineSettings& settings, JobThreads& jobs);

// entities/
void add_audit_route(Routes& routes);

// nodes/
void add_health_routes(Routes& routes, const Node& node, const cluster::Cluster* cluster);
void add_node_routes(Routes& routes, const EngineSettings& settings);
void add_secret_routes(Routes& routes);
void add_peer_routes(Routes& routes, cluster::Tickets& tickets);

// metrics/
[[nodiscard]] CommitListener add_metrics_route(Routes& routes, const ShardAccess& shards,
                                               const SourceConsumers& sources, const http::Server& server,
                                               const Clock& clock);

void add_dashboard_routes(Routes& routes);

}  // namespace waybill::api
