// The routes that interrupt, resubmit, restart or retry one task.
#include "projections/runtime/view_reader.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/api/task_json/task_json.hpp"
#include "tools/server/api/tasks/stored_tasks.hpp"

namespace waybill::api {
namespace {

void send_action(Call& call, schema::ActT act) {
  call.send_request(std::move(act), [&call](Reply& reply) { respond_with_task(call, reply); });
}

Route make_task_action_route(schema::Action action) {
  const auto act_on_task = [action](const CallPtr& call) {
    schema::ActT act;
    act.action = action;
    act.tasks = {call->task()};
    act.describe = true;
    const json::Document body = call->parse_json_body();
    const json::Value options = action == schema::Action::restart
                                    ? body.root().require_object({"force", "from_step", "ended_before"})
                                : action == schema::Action::interrupt ? body.root().require_object({"force"})
                                                                      : body.root().require_object({});
    if (const auto force = options["force"]) act.force = force.get_boolean();
    if (const auto step = options["from_step"]) act.from_step = step.get_nonempty_string();
    act.ended_by = read_ended_by(options);
    if (action == schema::Action::interrupt || action == schema::Action::retry ||
        call->caller().has_right(Right::administer, call->domain())) {
      return send_action(*call, std::move(act));
    }
    // Repeating a cleanup job requires the same right as submitting one.
    call->read_views([call, act](ViewReader& views) {
      const auto group = views.find_task_group(call->task());
      if (group && group->service == cleanup_service)
        call->caller().require_right(Right::administer, call->domain());
      send_action(*call, act);
    });
  };
  return {"POST", std::string("/v1/tasks/{id}/") + EnumNameAction(action), Right::operate, Scope::task,
          act_on_task};
}

}  // namespace

void add_task_action_routes(Routes& routes) {
  for (const auto action : {schema::Action::interrupt, schema::Action::resubmit, schema::Action::restart,
                            schema::Action::retry}) {
    routes.push_back(make_task_action_route(action));
  }
}

}  // namespace waybill::api
