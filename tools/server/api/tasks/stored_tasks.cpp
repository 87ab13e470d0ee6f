#include "tools/server/api/tasks/stored_tasks.hpp"

#include <map>
#include <ranges>

#include "events/support/buffers.hpp"
#include "events/support/limits.hpp"
#include "events/task/document_status.hpp"
#include "projections/task_status/task_describer.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/api/routing/owner_query.hpp"
#include "tools/server/api/routing/page_merge.hpp"
#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::api {
namespace {

constexpr std::string_view document_task_query = "document_task";

struct DescribedTask {
  void write(JsonWriter& out) const { write_task(out, detail, document_status); }

  schema::TaskDetailT detail;
  std::optional<Status> document_status;
};
using DescribedTasks = std::vector<DescribedTask>;

/// Create one for each response: it caches document statuses.
class StoredTaskDescriber {
 public:
  explicit StoredTaskDescriber(ViewReader& views) : views_(views), describer_(views) {}

  DescribedTask describe(const TaskState& task, std::size_t value_bytes_max) {
    return add_document_status(describer_.describe(task, value_bytes_max));
  }

  DescribedTask add_document_status(schema::TaskDetailT task) {
    const auto& document = task.spec->document;
    if (!document || (document->id.empty() && task.resubmitted_as.empty())) return {std::move(task)};
    const std::string id = document->id.empty() ? format_id(task.id) : document->id;
    const auto [entry, is_new] = document_statuses_.try_emplace({task.domain, id});
    if (is_new) entry->second = get_document_status(views_.list_document_tasks(task.domain, id));
    return {std::move(task), entry->second};
  }

 private:
  ViewReader& views_;
  TaskDescriber describer_;
  /// By domain and id, since a page often has many tasks of one document.
  std::map<std::pair<std::string, std::string>, Status> document_statuses_;
};

/// For a task whose shard has no owner that answers.
void set_unserved_reason(schema::TaskDetailT& task, bool is_read_only) {
  if (task.wait_reason->type == schema::WaitType::hold) return;
  *task.wait_reason = is_read_only && task.spec->partner.empty()
                          ? make_no_worker_wait(task.spec->service)
                          : schema::WaitReasonT{.type = schema::WaitType::unavailable,
                                                .message = "no node is starting the tasks of its shard"};
}

/// Calls `respond` once the shard's owner has supplied the wait reasons that the views lack.
void describe_tasks(const Call& call, ViewReader& views, std::span<const TaskState> states,
                    std::size_t value_bytes_max, std::function<void(const DescribedTasks&)> respond) {
  StoredTaskDescriber describer(views);
  const auto tasks = std::make_shared<DescribedTasks>();
  schema::DescribeWaitsT request;
  std::vector<std::size_t> queried_indexes;
  for (const TaskState& state : states) {
    auto query = make_wait_query(tasks->emplace_back(describer.describe(state, value_bytes_max)).detail);
    if (!query) continue;
    request.queries.push_back(std::make_unique<schema::WaitQueryT>(std::move(*query)));
    queried_indexes.push_back(tasks->size() - 1);
  }
  if (queried_indexes.empty()) return respond(*tasks);
  const auto on_reply = [&call, tasks, queried_indexes, respond = std::move(respond)](Reply& reply) {
    for (const auto [query_index, task_index] : std::views::enumerate(queried_indexes)) {
      schema::TaskDetailT& task = tasks->at(task_index).detail;
      if (reply.problem) {
        set_unserved_reason(task, call.shards().node.settings().is_read_only);
      } else {
        task.wait_reason = std::move(reply.wait_reasons.at(query_index));
      }
    }
    respond(*tasks);
  };
  query_shard_owner(call, call.shard(), make_request({}, {}, std::move(request)), on_reply);
}

}  // namespace

void write_stored_task(JsonWriter& out, ViewReader& views, const TaskState& task) {
  StoredTaskDescriber(views).describe(task, limits::value_bytes_max).write(out);
}

void respond_with_stored_task(const Call& call, ViewReader& views, const TaskState& task) {
  describe_tasks(call, views, {&task, 1}, limits::value_bytes_max, [&call](const DescribedTasks& tasks) {
    call.respond_json(200, [&](JsonWriter& out) { tasks.front().write(out); });
  });
}

void respond_with_stored_tasks(const Call& call, ViewReader& views, std::span<const TaskState> tasks,
                               const std::function<void(JsonWriter&)>& write_other_members,
                               std::size_t value_bytes_max) {
  const auto text = std::make_shared<std::string>();
  const auto out = std::make_shared<JsonWriter>(*text);
  write_other_members(out->begin_object());
  describe_tasks(call, views, tasks, value_bytes_max, [&call, text, out](const DescribedTasks& described) {
    out->key("tasks").begin_array();
    for (const DescribedTask& task : described) task.write(*out);
    out->end_array().end_object();
    call.respond(200, std::move(*text));
  });
}

void respond_with_task_page(const Call& call, ViewReader& views, const Page<TaskState>& page) {
  describe_tasks(call, views, page.items, listed_value_bytes_max,
                 [&call, has_more = page.next.has_value()](const DescribedTasks& tasks) {
                   PagePartWriter part;
                   for (const DescribedTask& task : tasks) {
                     part.add_item(format_id(task.detail.id), format_id(task.detail.id),
                                   [&](JsonWriter& out) { task.write(out); });
                   }
                   part.respond(call, has_more);
                 });
}

void add_document_task_query(ShardCalls& calls) {
  calls.add_query(document_task_query, [](ViewReader& views, const IncomingShardCall& call) {
    std::string text;
    JsonWriter out(text);
    StoredTaskDescriber(views).add_document_status(unpack<schema::TaskDetail>(call.argument())).write(out);
    return text;
  });
}

void respond_with_task(Call& call, Reply& reply) {
  const int status = reply.created ? 201 : 200;
  if (!reply.task->shares_document)
    return call.respond_json(status, [&](JsonWriter& out) { write_task(out, *reply.task); });
  call.query_shard(get_task_shard(reply.task->id), document_task_query, pack(*reply.task),
                   [&call, status](std::string& json) { call.respond(status, std::move(json)); });
}

}  // namespace waybill::api
