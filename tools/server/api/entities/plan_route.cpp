#include "tools/server/api/entities/plan_route.hpp"

#include "events/partner/allowed_types.hpp"
#include "events/support/buffers.hpp"
#include "projections/runtime/view_reader.hpp"

namespace waybill::api {
namespace {

void write_plan(JsonWriter& out, const EntityKind& kind, const std::optional<Entity>& before, Entity after,
                ViewReader& views) {
  check_cron_change(after, views);
  if (after.partner) merge_subscriptions(*after.partner, before ? before->partner.get() : nullptr);
  out.begin_object().key("before");
  if (before) {
    kind.write(out, *before, views);
    after.runtime_state = clone(before->runtime_state);
    after.created_at = before->created_at;
    after.updated_at = before->updated_at;
    // The plan does not reveal whether a credential differs, or it could be used to guess one.
    if (after.partner) after.partner->credentials = std::move(clone(before->partner)->credentials);
  } else {
    out.null();
    after.runtime_state = std::make_unique<EntityState>();
  }
  kind.write(out.key("after"), after, views);
  out.end_object();
}

}  // namespace

Route make_plan_route(const EntityKind& kind, Right right,
                      std::function<void(Call&, json::Value, Entity&)> read) {
  auto handle = [kind, read = std::move(read)](const CallPtr& call) {
    Entity requested = *make_entity_change(*call, kind.entity_type, ChangeType::put).entity;
    read(*call, call->parse_json_body().root(), requested);
    call->read_views([call, kind, requested](ViewReader& views) {
      const auto before = views.find_entity(requested.subject, requested.domain, requested.name);
      const auto write = [&](JsonWriter& out) { write_plan(out, kind, before, requested, views); };
      before ? respond_with_entity(*call, 200, *before, write) : call->respond_json(200, write);
    });
  };
  return run_on_home_shard(
      {"POST", "/v1/" + std::string(kind.plural) + "/{name}/plan", right, Scope::domain, std::move(handle)});
}

}  // namespace waybill::api
