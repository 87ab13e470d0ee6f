// The routes that create tasks: POST /v1/tasks, /v1/tasks/batch and /v1/messages.
#include <functional>

#include "actors/node/node.hpp"
#include "projections/runtime/views.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/api/routing/trace_headers.hpp"
#include "tools/server/api/task_json/task_json.hpp"
#include "tools/server/api/tasks/pending_submission.hpp"
#include "tools/server/api/tasks/stored_tasks.hpp"

namespace waybill::api {
namespace {

void respond_with_ids(Call& call, Reply& reply) {
  call.respond_json(201, [&](JsonWriter& out) {
    out.begin_object().member_if_set("document", reply.document).key("ids").begin_array();
    for (const TaskId id : reply.ids) out.id(id);
    out.end_array().end_object();
  });
}

struct SubmitHandler {
  void submit_task(const CallPtr& call) const {
    const ShardId shard = select_shard(*call);
    const json::Document body = call->parse_json_body();
    schema::SubmitT submit;
    submit.describe = true;
    add_task(submit, body.root(), *call, TraceHeaders(*call));
    send_submit(*call, shard, body, std::move(submit), 1, respond_with_task);
  }

  void submit_batch(const CallPtr& call) const {
    const ShardId shard = select_shard(*call);
    const json::Document body = call->parse_json_body();
    const auto tasks = body.root().require_object({"tasks"})["tasks"].get_items(limits::batch_max);
    schema::SubmitT submit;
    submit.tasks.reserve(tasks.size());
    const TraceHeaders trace_headers(*call);
    for (const json::Value task : tasks) add_task(submit, task, *call, trace_headers);
    if (submit.tasks.empty()) return call->respond(201, R"({"ids":[]})");
    send_submit(*call, shard, body, std::move(submit), tasks.size(), respond_with_ids);
  }

  void publish_message(const CallPtr& call) const {
    const ShardId shard = select_shard(*call);
    const json::Document body = call->parse_json_body();
    schema::PublishT publish;
    publish.message = std::make_unique<schema::SubmissionT>(read_message(body.root()));
    TraceHeaders(*call).copy_to(*publish.message->spec);
    send_submit(*call, shard, body, std::move(publish), 1, respond_with_ids);
  }

  /// Returns the home shard of the call's domain. Throws if the domain exceeds its quota.
  ShardId select_shard(const Call& call) const {
    const ShardId shard = call.get_placement()->home_shard;
    const Views& views = call.shards().views;
    pending_submissions->require_capacity(
        call.domain(), shard, call.shards().node.owns_shard(shard) ? views.get_lag_bytes(shard) : 0,
        views.get_applied_commit(shard));
    return shard;
  }

  void add_task(schema::SubmitT& submit, json::Value task, const Call& call,
                const TraceHeaders& trace_headers) const {
    submit.tasks.push_back(std::make_unique<schema::SubmissionT>(read_submission(task)));
    trace_headers.copy_to(*submit.tasks.back()->spec);
    check_may_submit(call.caller(), call.domain(), *submit.tasks.back(), command_domains);
  }

  void send_submit(Call& call, ShardId shard, const json::Document& body, auto request,
                   std::size_t task_count, void (*respond)(Call&, Reply&)) const {
    // The size of the body bounds that of the payloads, so this needs no pass over the tasks.
    const std::size_t bytes = task_count * sizeof(schema::TaskSpecT) + call.body().size();
    call.send_request(std::move(request),
                      [&call, respond,
                       pending = pending_submissions->add({call.domain(), shard, body.value_count(), bytes})](
                          Reply& reply) { respond(call, reply); });
  }

  ShardId shard_count;
  const CommandDomains& command_domains;
  std::shared_ptr<PendingSubmissions> pending_submissions = std::make_shared<PendingSubmissions>(shard_count);
};

}  // namespace

void add_submit_routes(Routes& routes, ShardId shard_count, const CommandDomains& command_domains) {
  const SubmitHandler handler{shard_count, command_domains};
  routes.push_back({"POST", "/v1/tasks", Right::submit, Scope::domain,
                    std::bind_front(&SubmitHandler::submit_task, handler)});
  routes.push_back({"POST", "/v1/tasks/batch", Right::submit, Scope::domain,
                    std::bind_front(&SubmitHandler::submit_batch, handler)});
  routes.push_back({"POST", "/v1/messages", Right::submit, Scope::domain,
                    std::bind_front(&SubmitHandler::publish_message, handler)});
}

}  // namespace waybill::api
