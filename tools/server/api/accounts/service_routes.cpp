// The routes under /v1/services.
#include <ranges>

#include <fmt/format.h>

#include "actors/node/node.hpp"
#include "projections/state_store/page.hpp"
#include "tools/server/api/accounts/content_search.hpp"
#include "tools/server/api/accounts/service_search.hpp"
#include "tools/server/api/entities/entity_routes.hpp"
#include "tools/server/api/entities/patch_route.hpp"
#include "tools/server/api/entities/plan_route.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/task_json/subscription_json.hpp"
#include "tools/server/engine/partition_limits.hpp"

namespace waybill::api {
namespace {

/// Calls `store` unless the service has tasks whose keys would select other shards afterwards.
void change_partitions(const CallPtr& call, ShardId partition_count, std::function<void()> store) {
  const PlacementPtr placement = call->get_placement();
  if (placement->get_partition_count(call->name()) == partition_count) return store();
  find_content(
      call, placement->get_service_shards(call->name()), call->domain(), call->name(),
      [call, store = std::move(store)](const std::string& content) {
        if (content.empty()) return store();
        throw RequestError(
            ErrorKind::conflict, "in_use",
            fmt::format(
                "the service \"{}\" cannot be deleted, or change its partitions, because it {}, or use a new "
                "service name",
                call->name(), content));
      });
}

void check_may_subscribe(const Call& call, const schema::ServiceT& service,
                         const CommandDomains& command_domains) {
  if (call.name() == cleanup_service)
    throw make_invalid_field("subscriptions", "would let any submitter start a cleanup; use a schedule");
  if (service.partitions > 1) {
    throw RequestError(
        ErrorKind::invalid_request, "spans_shards",
        "subscriptions cannot be given together with partitions, because the tasks of a message "
        "share its document, which cannot span two shards");
  }
  schema::SubmissionT job;
  job.spec = std::make_unique<schema::TaskSpecT>();
  job.spec->service = call.name();
  check_may_submit(call.caller(), call.domain(), job, command_domains);
}

/// The file's limits for a command protect the machine, so a domain's admin can only lower them.
void check_may_raise_limits(const Call& call, const ServicePolicy& requested,
                            const ServiceSettings* configured) {
  if (!configured || configured->command.empty() || call.caller().is_root) return;
  const auto stored = call.shards().accounts.find_service(call.domain(), call.name());
  const ServicePolicy current = merge_policies(find_stored_policy(stored.get()), configured);
  const bool raises_concurrency =
      requested.concurrency > std::max(configured->concurrency, current.concurrency);
  const bool raises_rate = requested.rate && configured->rate &&
                           is_faster_rate(*requested.rate, *configured->rate) &&
                           is_faster_rate(*requested.rate, *current.rate);
  if (!raises_concurrency && !raises_rate) return;
  const std::string limit =
      raises_concurrency ? std::to_string(configured->concurrency)
                         : fmt::format("{} per {} ms", configured->rate->limit, configured->rate->per_ms);
  throw RequestError(
      ErrorKind::forbidden, "forbidden",
      fmt::format("{} exceeds the limit of {} that the server's configuration sets for the command of "
                  "service {}; only the administrator token can raise it",
                  raises_concurrency ? "concurrency" : "rate", limit, call.name()));
}

void read_service(const CommandDomains& command_domains, const Call& call, json::Value body, Entity& entity) {
  for (const std::string_view field : {"command", "domains", "environment", "kill_grace_ms"}) {
    if (body[field]) body[field].throw_invalid_value("can be set only in the server's configuration file");
  }
  schema::ServiceT& service = *(entity.service = std::make_unique<schema::ServiceT>());
  service.policy =
      std::make_unique<ServicePolicy>(read_service_policy(body, {"partitions", "subscriptions"}));
  if (const auto partitions = body["partitions"])
    service.partitions = partitions.get_integer(1, shard_count_max);
  service.subscriptions = read_subscriptions(body["subscriptions"]);
  if (!service.subscriptions.empty()) check_may_subscribe(call, service, command_domains);
  const ServiceMapPtr configured = call.shards().node.get_services();
  check_may_raise_limits(call, *service.policy, find_configured_service(*configured, call.name()));
  check_partitionable(*configured, entity);
}

void write_service_status(JsonWriter& out, const Call& call, const ServiceStatus& service) {
  write_service(out, service, call.shards().node.settings().threshold);
}

void list_services(const CallPtr& call) {
  // The cursor is DOMAIN/NAME. A name contains no slash.
  const std::string_view cursor = call->find_parameter("cursor").value_or("");
  const std::size_t slash = cursor.find('/');
  if (!cursor.empty() && slash == std::string_view::npos) throw make_invalid_cursor_error();
  const std::size_t limit = call->get_page_limit();
  // The additional service shows whether there is a next page.
  ServiceSelection selection{.after = ServiceKey(cursor.substr(0, slash), cursor.substr(slash + 1)),
                             .limit = limit + 1,
                             .held = call->get_boolean_parameter("held")};
  find_services(call, std::move(selection), [call, limit](ServiceStatuses& services) {
    call->respond_json(200, [&](JsonWriter& out) {
      std::string next;
      out.begin_object().key("services").begin_array();
      for (const ServiceStatus& service : services | std::views::values | std::views::take(limit)) {
        write_service_status(out, *call, service);
        next = service.domain + '/' + service.name;
      }
      out.end_array().key("next").string_or_null(services.size() > limit ? next : "").end_object();
    });
  });
}

void respond_with_service(const CallPtr& call, int status) {
  find_services(call, {}, [call, status](const ServiceStatuses& services) {
    if (services.empty()) throw make_not_found(fmt::format("there is no service \"{}\"", call->name()));
    const ServiceStatus& service = services.begin()->second;
    const auto write = [&](JsonWriter& out) { write_service_status(out, *call, service); };
    service.stored ? respond_with_entity(*call, status, *service.stored, write)
                   : call->respond_json(status, write);
  });
}

void change_service(const CallPtr& call, schema::ChangeEntityT change) {
  const bool is_put = change.verb == ChangeType::put;
  call->send_request(std::move(change), [call, is_put](const Reply& reply) {
    respond_with_service(call, is_put && reply.created ? 201 : 200);
  });
}

void put_service(const CommandDomains& command_domains, const CallPtr& call) {
  auto change = make_entity_change(*call, EntityType::service, ChangeType::put);
  if (call->exchange().method() == "PATCH" && call->base_etag().empty()) change.if_none_match = "*";
  read_service(command_domains, *call, call->parse_json_body().root(), *change.entity);
  change_partitions(call, change.entity->service->partitions,
                    [call, change] { change_service(call, change); });
}

void hold_service(const Clock& clock, const CallPtr& call) {
  change_service(call, read_hold(*call, EntityType::service, clock.now()));
}

void release_service(const CallPtr& call) {
  call->parse_json_body().root().require_object({});
  change_service(call, make_entity_change(*call, EntityType::service, ChangeType::release));
}

void delete_service(const CallPtr& call) {
  change_partitions(call, 1, [call] {
    call->send_request(make_entity_change(*call, EntityType::service, ChangeType::remove),
                       [call](Reply&) { call->respond(204, {}); });
  });
}

}  // namespace

void add_service_routes(Routes& routes, const ShardAccess& shards, const CommandDomains& command_domains,
                        const Clock& clock) {
  add_service_count_query(shards.calls);
  const EntityKind kind{
      EntityType::service, "services",
      [](JsonWriter& out, const Entity& service, ViewReader&) { write_stored_service(out, service); }};
  routes.push_back(
      {"GET", "/v1/services", Right::read, Scope::domains, list_services, {"held", "limit", "cursor"}});
  routes.push_back({"GET", "/v1/services/{name}", Right::read, Scope::domain,
                    [](const CallPtr& call) { respond_with_service(call, 200); }});
  add_put_and_patch_routes(routes, kind,
                           make_named_route(kind, "PUT", Right::administer,
                                            std::bind_front(put_service, std::cref(command_domains))),
                           get_service_fields());
  // A service exists without stored settings, and a patch of no settings is a PUT.
  Route& patch = *std::ranges::find_if(routes, [](const Route& route) {
    return route.method == "PATCH" && route.path == "/v1/services/{name}";
  });
  patch.handle = [patch_stored = patch.handle, &command_domains](const CallPtr& call) {
    call->shards().accounts.find_service(call->domain(), call->name()) ? patch_stored(call)
                                                                       : put_service(command_domains, call);
  };
  routes.push_back(run_on_account_shard(
      make_plan_route(kind, Right::administer, std::bind_front(read_service, std::cref(command_domains)))));
  routes.push_back({"DELETE", "/v1/services/{name}", Right::administer, Scope::domain, delete_service});
  routes.push_back({"POST", "/v1/services/{name}/hold", Right::operate, Scope::domain,
                    std::bind_front(hold_service, std::cref(clock))});
  routes.push_back({"POST", "/v1/services/{name}/release", Right::operate, Scope::domain, release_service});
}

}  // namespace waybill::api
