// The routes under /v1/domains.
#include <fmt/format.h>

#include "events/support/json/names.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/runtime/views.hpp"
#include "tools/server/api/accounts/account_json.hpp"
#include "tools/server/api/accounts/content_search.hpp"
#include "tools/server/api/entities/entity_routes.hpp"
#include "tools/server/api/entities/patch_route.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/engine/sources/source_consumers.hpp"

namespace waybill::api {
namespace {

constexpr std::string_view domain_fields[] = {"publish_output"};

// `default` has no stored entity, so the domains come from the account cache.
void write_named_domain(JsonWriter& out, const AccountCache& accounts, std::string_view name) {
  const auto instance = accounts.find_domain(name);
  write_domain(out, name, instance ? instance->created_at : 0, accounts.get_placement(name)->home_shard,
               accounts.publishes_output(name));
}

void list_domains(const AccountCache& accounts, const CallPtr& call) {
  call->sync_accounts([&accounts, call, limit = call->get_page_limit()] {
    const auto names = accounts.list_domains();
    auto next = std::ranges::upper_bound(names, call->find_parameter("cursor").value_or(""));
    call->respond_json(200, [&](JsonWriter& out) {
      out.begin_object().key("domains").begin_array();
      for (std::size_t count = 0; count < limit && next != names.end(); ++count)
        write_named_domain(out, accounts, *next++);
      out.end_array().key("next").string_or_null(next == names.end() ? "" : next[-1]).end_object();
    });
  });
}

/// Rejects a domain that is not empty: its contents would be hidden, and reappear in the next domain of that
/// name.
void delete_domain(const AccountCache& accounts, const SourceConsumers& sources, const CallPtr& call) {
  const auto make_in_use_error = [name = call->name()](std::string_view reason) {
    return RequestError(ErrorKind::conflict, "in_use", fmt::format("the domain \"{}\" {}", name, reason));
  };
  if (call->name() == default_domain) throw make_in_use_error("is built in, and cannot be deleted");
  for (const SourceSettings& source : sources.settings()) {
    if (source.domain != call->name()) continue;
    throw make_in_use_error(
        fmt::format("has the source \"{}\"; remove that from the server's configuration first", source.name));
  }
  // The views do not show a write in flight, so none may overlap the check and the removal.
  std::shared_ptr<void> deletion;
  if (const auto instance = accounts.find_domain(call->name())) {
    if (instance->pending_write_count > 0) throw make_in_use_error("has a write in progress");
    deletion = increment_while_held({instance, &instance->pending_deletion_count});
  }
  const auto shared_deletion = std::make_shared<std::shared_ptr<void>>(std::move(deletion));
  find_content(call, accounts.get_placement(call->name())->get_shards(), call->name(), std::nullopt,
               [call, make_in_use_error, shared_deletion](const std::string& content) {
                 // A local variable, so that writes resume before an error is sent.
                 const auto pending_deletion = std::move(*shared_deletion);
                 if (!content.empty()) throw make_in_use_error(content);
                 call->send_request(make_entity_change(*call, EntityType::domain, ChangeType::remove),
                                    [call, pending_deletion](Reply&) { call->respond(204, {}); });
               });
}

}  // namespace

void add_domain_routes(Routes& routes, const ShardAccess& shards, const SourceConsumers& sources) {
  add_content_query(shards.calls);
  const AccountCache& accounts = shards.accounts;
  const EntityKind domains{EntityType::domain, "domains",
                           [&accounts](JsonWriter& out, const Entity& domain, ViewReader&) {
                             write_named_domain(out, accounts, domain.name);
                           }};
  routes.push_back({"GET",
                    "/v1/domains",
                    Right::root,
                    Scope::none,
                    std::bind_front(list_domains, std::cref(accounts)),
                    {"limit", "cursor"}});
  routes.push_back(make_get_route(domains));
  const auto read_domain = [](Call& call, json::Value body, Entity& domain) {
    check_domain_name(call.name(), "name");
    const json::Value publish_output = body.require_object(domain_fields)["publish_output"];
    domain.domain_settings = std::make_unique<schema::DomainSettingsT>();
    domain.domain_settings->publish_output = publish_output && publish_output.get_boolean();
  };
  add_put_and_patch_routes(routes, domains, make_put_route(domains, Right::root, read_domain), domain_fields);
  routes.push_back({"DELETE", "/v1/domains/{name}", Right::root, Scope::none,
                    std::bind_front(delete_domain, std::cref(accounts), std::cref(sources))});
}

}  // namespace waybill::api
