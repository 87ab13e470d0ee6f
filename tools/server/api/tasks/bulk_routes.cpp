// The routes that interrupt, restart, retry, erase or remove every task that matches a filter.
#include <fmt/format.h>

#include "projections/entities/account_cache.hpp"
#include "projections/runtime/views.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/tasks/task_filters.hpp"
#include "tools/server/engine/cleanup_service.hpp"

namespace waybill::api {
namespace {

void run_bulk_operation_and_respond(const CallPtr& call, BulkRequest operation) {
  operation.should_continue = [call] { return call->is_still_authorized(); };
  run_bulk_operation(call->shards(), std::move(operation), [call](const BulkResult& result) {
    result.is_complete
        ? call->respond(200, result.to_json())
        : call->respond_with_error(result.error.or_else([&] { return call->find_authorization_error(); })
                                       .value_or(make_unknown_token_error()));
  });
}

/// Returns the one domain that the operation writes to. `filter` or `?domain=` may select it.
std::string get_bulk_domain(const Call& call, const TaskFilter& filter) {
  const auto selected_domain = call.find_parameter("domain");
  std::string domain(filter.domains ? filter.domains->front() : selected_domain.value_or(default_domain));
  if (selected_domain && selected_domain != domain)
    throw make_invalid_field("filter.domain", "and ?domain= differ; set only one of them");
  return domain;
}

BulkRequest read_bulk_request(const Call& call, schema::Action action) {
  const json::Document document = call.parse_json_body();
  const json::Value body = action != schema::Action::interrupt && action != schema::Action::retry
                               ? document.root().require_object({"filter", "dry_run", "force"})
                               : document.root().require_object({"filter", "dry_run"});
  BulkRequest operation{.by = call.caller().name,
                        .filter = read_filter(body["filter"]),
                        .filter_json = format_filter_for_audit(body["filter"])};
  operation.domain = get_bulk_domain(call, operation.filter);
  operation.act.action = action;
  if (const auto dry_run = body["dry_run"]) operation.act.dry_run = dry_run.get_boolean();
  if (const auto force = body["force"]) operation.act.force = force.get_boolean();
  return operation;
}

/// The shard that knows the names in the filter.
ShardId select_filter_shard(schema::Action action, const Call& call) {
  const BulkRequest operation = read_bulk_request(call, action);
  const PlacementPtr placement = call.shards().accounts.get_placement(operation.domain);
  const std::optional<TaskId> parent = operation.filter.parent;
  const bool is_in_partition = parent && placement->get_shards()[get_task_shard(*parent)];
  return is_in_partition && !operation.filter.partner && !operation.filter.queue ? get_task_shard(*parent)
                                                                                 : placement->home_shard;
}

/// Rejects an unknown partner, queue or parent, which would otherwise silently match nothing.
void check_names_in_filter(ViewReader& views, const std::string& domain, const TaskFilter& filter) {
  const auto check = [&](EntityType entity_type, std::optional<std::string> TaskFilter::* field) {
    const auto& name = filter.*field;
    if (!name || views.find_entity(entity_type, domain, *name)) return;
    // A deleted entity may still have tasks.
    TaskFilter name_filter{.domains = std::vector{domain}};
    name_filter.*field = name;
    if (!views.list_ids_after(name_filter, 0, 1).empty()) return;
    throw make_invalid_field(
        fmt::format("filter.{}", EnumNameSubject(entity_type)),
        fmt::format("names no {} of the domain \"{}\": \"{}\"", EnumNameSubject(entity_type), domain, *name));
  };
  check(EntityType::partner, &TaskFilter::partner);
  check(EntityType::queue, &TaskFilter::queue);
  if (!filter.parent) return;
  if (const auto parent = views.find_task_group(*filter.parent); parent && parent->domain == domain) return;
  if (!views.list_ids_after({.domains = std::vector{domain}, .parent = filter.parent}, 0, 1).empty()) return;
  throw make_invalid_field("filter.parent", fmt::format("names no task of the domain \"{}\": \"{}\"", domain,
                                                        format_id(*filter.parent)));
}

Route make_bulk_route(schema::Action action, Right right) {
  const auto handle = [action, right](const CallPtr& call) {
    call->read_views([call, operation = read_bulk_request(*call, action), right](ViewReader& views) mutable {
      if (!call->shards().accounts.has_domain(operation.domain))
        throw make_unknown_domain_error(operation.domain);
      call->caller().require_right(right, operation.domain);
      // Archived tasks may have names that the views no longer know.
      if (operation.act.action != schema::Action::erase || !call->shards().archive)
        check_names_in_filter(views, operation.domain, operation.filter);
      if (operation.act.action == schema::Action::restart &&
          !call->caller().has_right(Right::administer, operation.domain)) {
        operation.excluded_service = cleanup_service;
      }
      run_bulk_operation_and_respond(call, std::move(operation));
    });
  };
  Route route{"POST", fmt::format("/v1/tasks/{}", EnumNameAction(action)), right, Scope::domains, handle};
  route.select_shard = std::bind_front(select_filter_shard, action);
  return route;
}

void clean_up_domain(const Clock& clock, const CallPtr& call) {
  run_bulk_operation_and_respond(call, read_cleanup_request(call->parse_json_body().root(), call->domain(),
                                                            call->caller().name, clock.now()));
}

}  // namespace

void add_bulk_routes(Routes& routes, const Clock& clock) {
  routes.push_back(make_bulk_route(schema::Action::interrupt, Right::operate));
  routes.push_back(make_bulk_route(schema::Action::restart, Right::operate));
  routes.push_back(make_bulk_route(schema::Action::retry, Right::operate));
  routes.push_back(make_bulk_route(schema::Action::erase, Right::administer));
  routes.push_back({"POST", "/v1/cleanup", Right::administer, Scope::domain,
                    std::bind_front(clean_up_domain, std::cref(clock))});
}

}  // namespace waybill::api
