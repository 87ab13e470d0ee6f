// The routes that signal a workflow, and read its checkpoints.
#include "events/task/index_cache.hpp"
#include "events/task/workflow_history.hpp"
#include "events/task/workflow_json.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/api/task_json/task_json.hpp"
#include "tools/server/api/tasks/stored_tasks.hpp"

namespace waybill::api {
namespace {

void send_signal(const CallPtr& call) {
  const json::Document body(call->body(), "the body", workflow_payload_fields);
  call->send_request(read_signal(body.root(), call->task()), [call](Reply& reply) {
    call->respond_json(reply.created ? 201 : 200, [&](JsonWriter& out) {
      out.begin_object().key("task").id(call->task()).key("seq").number(reply.seq).end_object();
    });
  });
}

void respond_with_checkpoints(const std::shared_ptr<IndexCache<WorkflowHistory>>& cache, const Call& call,
                              ViewReader& views, const TaskState& task) {
  WorkflowHistory::PageRequest request;
  request.after = call.get_integer_parameter("after", 0, UINT32_MAX).value_or(0);
  request.entry_count_max =
      call.get_integer_parameter("limit", 1, request.entry_count_max).value_or(request.entry_count_max);
  const auto read_page = [&](const WorkflowHistory& history) {
    return history.read_page(views.frames(), request);
  };
  // The payloads of an erased task may still be on disk.
  const schema::WorkflowPageT page =
      task.is_erased ? schema::WorkflowPageT{} : cache->read_index(views.frames(), task, read_page);
  call.respond_json(200, [&](JsonWriter& out) { write_checkpoint_page(out, page); });
}

}  // namespace

void add_workflow_routes(Routes& routes) {
  routes.push_back({"POST", "/v1/tasks/{id}/signals", Right::submit, Scope::task, send_signal});
  routes.push_back(make_task_query_route(
      "/checkpoints",
      std::bind_front(respond_with_checkpoints, std::make_shared<IndexCache<WorkflowHistory>>()),
      {"after", "limit"}));
}

}  // namespace waybill::api
