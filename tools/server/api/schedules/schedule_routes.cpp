#include <algorithm>

#include "events/support/json/names.hpp"
#include "projections/entities/account_cache.hpp"
#include "projections/runtime/views.hpp"
#include "tools/server/api/entities/entity_routes.hpp"
#include "tools/server/api/entities/patch_route.hpp"
#include "tools/server/api/entities/plan_route.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/trace_headers.hpp"
#include "tools/server/api/schedules/schedule_json.hpp"

namespace waybill::api {
namespace {

const EntityKind schedule_kind{EntityType::schedule, "schedules",
                               [](JsonWriter& out, const Entity& schedule, ViewReader& views) {
                                 write_schedule(out, schedule, &views);
                               }};

/// Applies `check_may_schedule` with this node's users and commands.
struct ScheduleAuthorizer {
  void check_schedule(const Call& call, const schema::ScheduleT& schedule) const {
    check_may_schedule(call.caller(), call.domain(), schedule, accounts.find_user(schedule.run_as).get(),
                       command_domains);
    check_schedulable(*call.get_placement(), *schedule.task);
  }

  const AccountCache& accounts;
  const CommandDomains& command_domains;
};

void read_put_schedule(ScheduleAuthorizer authorizer, Call& call, json::Value body, Entity& entity) {
  entity.schedule = std::make_unique<schema::ScheduleT>(read_schedule(body));
  authorizer.check_schedule(call, *entity.schedule);
}

void read_planned_schedule(ScheduleAuthorizer authorizer, Call& call, json::Value body, Entity& entity) {
  read_put_schedule(authorizer, call, body, entity);
  check_schedule_name(entity);
}

EntityFilter filter_schedules(const Call& call) {
  const auto name = call.find_parameter("state");
  std::optional<ScheduleState> requested_state;
  if (name)
    requested_state = static_cast<ScheduleState>(require_choice(*name, schedule_state_names, "state"));
  return [requested_state](const Entity& schedule, ViewReader& views) {
    return !is_child(schedule) &&
           (!requested_state || ScheduleStatus(schedule, &views).state == *requested_state);
  };
}

void respond_with_preview(const Clock& clock, const CallPtr& call) {
  const auto runs = preview_schedule(call->parse_json_body().root(), clock.now());
  call->respond_json(200, [&](JsonWriter& out) {
    out.begin_object().key("next").begin_array();
    for (const Timestamp run : runs) out.time(run);
    out.end_array().end_object();
  });
}

void run_schedule_now(ScheduleAuthorizer authorizer, const CallPtr& call) {
  auto change = make_entity_change(*call, EntityType::schedule, ChangeType::run);
  read_action_key(call->parse_json_body().root(), change);
  call->read_views([authorizer, call, change](ViewReader& views) mutable {
    const Entity entity = get_named_entity(*call, EntityType::schedule, views);
    authorizer.check_schedule(*call, *entity.schedule);
    schema::TaskSpecT traced;
    TraceHeaders(*call).copy_to(traced);
    change.traceparent = traced.traceparent;
    change.tracestate = traced.tracestate;
    change_entity(call, schedule_kind, std::move(change));
  });
}

void list_skipped_runs(const CallPtr& call) {
  call->read_views([call, limit = call->get_page_limit()](ViewReader& views) {
    std::vector<Entity> schedules = views.list_schedule_children(call->domain(), call->name());
    schedules.push_back(get_named_entity(*call, EntityType::schedule, views));
    std::vector<SkippedRun> skips;
    for (const Entity& schedule : schedules) {
      std::ranges::move(views.list_skipped_runs(schedule.domain, schedule.name), std::back_inserter(skips));
    }
    std::ranges::stable_sort(skips, std::greater{}, &SkippedRun::at);
    skips.resize(std::min(skips.size(), limit));
    call->respond_json(200, [&](JsonWriter& out) {
      out.begin_object().key("skips").begin_array();
      for (const SkippedRun& skip : skips) {
        out.begin_object().key("at").time(skip.at).key("schedule").string(skip.schedule);
        out.key("reason").string(skip.reason).end_object();
      }
      out.end_array().key("next").null().end_object();
    });
  });
}

}  // namespace

void add_schedule_routes(Routes& routes, const AccountCache& accounts, const CommandDomains& command_domains,
                         const Clock& clock) {
  const ScheduleAuthorizer authorizer{accounts, command_domains};
  routes.push_back(make_list_route(schedule_kind, {"state"}, filter_schedules));
  routes.push_back(make_get_route(schedule_kind));
  add_put_and_patch_routes(
      routes, schedule_kind,
      make_put_route(schedule_kind, Right::operate, std::bind_front(read_put_schedule, authorizer)),
      schedule_fields);
  routes.push_back(
      make_plan_route(schedule_kind, Right::operate, std::bind_front(read_planned_schedule, authorizer)));
  routes.push_back(make_delete_route(schedule_kind, Right::operate));
  routes.push_back(make_action_route(schedule_kind, "suspend", ChangeType::suspend, Right::operate));
  routes.push_back(make_action_route(schedule_kind, "resume", ChangeType::resume, Right::operate));
  routes.push_back(run_on_home_shard({"POST", "/v1/schedules/{name}/run", Right::operate, Scope::domain,
                                      std::bind_front(run_schedule_now, authorizer)}));
  routes.push_back(run_on_home_shard(
      {"GET", "/v1/schedules/{name}/skips", Right::read, Scope::domain, list_skipped_runs, {"limit"}}));
  routes.push_back({"POST", "/v1/schedules/preview", Right::read, Scope::domains,
                    std::bind_front(respond_with_preview, std::cref(clock))});
}

}  // namespace waybill::api
