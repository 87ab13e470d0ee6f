// The routes under /v1/queues, for scheduled delivery queues.
#include "events/calendar/calendar.hpp"
#include "events/calendar/zone.hpp"
#include "tools/server/api/entities/entity_routes.hpp"
#include "tools/server/api/entities/patch_route.hpp"
#include "tools/server/api/entities/plan_route.hpp"
#include "tools/server/api/partners/queue_json.hpp"
#include "tools/server/api/routes.hpp"

namespace waybill::api {
namespace {

constexpr std::string_view queue_fields[] = {"cron", "zone"};

void read_queue(Call&, json::Value body, Entity& entity) {
  body.require_object(queue_fields);
  auto& queue = *(entity.queue = std::make_unique<schema::QueueT>());
  if (const auto zone = body["zone"]) {
    if (!body["cron"]) zone.throw_invalid_value("needs a cron");
    queue.zone = normalize_zone_name(zone.get_string());
  }
  if (const auto cron = body["cron"]) {
    queue.cron = cron.get_nonempty_string();
    if (!Calendar::from_cron(queue.cron, queue.zone).find_next_after(0))
      cron.throw_invalid_value("never fires; choose another");
  }
}

}  // namespace

void add_queue_routes(Routes& routes) {
  const EntityKind kind{EntityType::queue, "queues",
                        [](JsonWriter& out, const Entity& queue, ViewReader&) { write_queue(out, queue); }};
  routes.push_back(make_list_route(kind));
  routes.push_back(make_get_route(kind));
  add_put_and_patch_routes(routes, kind, make_put_route(kind, Right::administer, read_queue), queue_fields);
  routes.push_back(make_plan_route(kind, Right::administer, read_queue));
  routes.push_back(make_delete_route(kind, Right::administer));
  routes.push_back(make_action_route(kind, "drain", ChangeType::drain, Right::operate, read_action_key));
}

}  // namespace waybill::api
