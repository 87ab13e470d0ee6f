// The routes that read a document.
#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "events/edi/tracking_json.hpp"
#include "events/support/json/names.hpp"
#include "events/task/acknowledgement.hpp"
#include "events/task/detail.hpp"
#include "events/task/document_status.hpp"
#include "events/task/event_json.hpp"
#include "events/task/task.hpp"
#include "tools/server/api/documents/document_download.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/api/tasks/stored_tasks.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {
namespace {

/// A larger input or output is omitted; GET /v1/tasks/{id} returns it.
constexpr std::size_t document_task_value_bytes_max = 4 * limits::kib;

std::vector<TaskState> get_document_tasks(ViewReader& views, std::string_view domain, std::string_view id) {
  std::vector<TaskState> tasks = views.list_document_tasks(domain, id);
  if (tasks.empty()) throw make_not_found(fmt::format("there is no document \"{}\"", make_excerpt(id)));
  return tasks;
}

/// Writes the events of all `tasks`, sorted by time.
void write_document_history(JsonWriter& out, FrameSource& frames, const std::vector<TaskState>& tasks) {
  std::vector<std::string> events;
  for (const TaskState& task : tasks)
    std::ranges::move(read_history(frames, task), std::back_inserter(events));
  std::ranges::stable_sort(events, {},
                           [](const std::string& event) { return get_root<schema::Event>(event).at(); });
  out.begin_array();
  for (const std::string& event : events) write_event(out, get_root<schema::Event>(event));
  out.end_array();
}

/// Writes all members but `tasks`.
void write_document_members(JsonWriter& out, const Call& call, ViewReader& views,
                            const std::vector<TaskState>& tasks) {
  const Status status = get_document_status(tasks);
  out.key("id").string(call.name()).key("domain").string(call.domain());
  const Task first = read_task(views.frames(), tasks.front());
  const schema::Document& document = *first.spec().document();
  out.key("content_type")
      .string_or_null(to_view(document.content_type()))
      .key("size")
      .number(document.size());
  out.key("sha256").string_or_null(to_view(document.sha256())).key("status").string(get_status_name(status));
  const AcknowledgementStatus acknowledgement = get_document_acknowledgement(views.frames(), tasks);
  out.key("acknowledgement");
  acknowledgement == AcknowledgementStatus::none ? void(out.null())
                                                 : edi::write_tracking(out, acknowledgement, nullptr);

  std::map<std::string, std::string> attributes;
  for (const TaskState& task : tasks) {
    const auto* task_attributes = read_event(views.frames(), task.id, task.created).spec()->attributes();
    if (!task_attributes) continue;
    for (const auto* attribute : *task_attributes)
      attributes[std::string(to_view(attribute->name()))] = to_view(attribute->value());
  }
  out.key("attributes").begin_object();
  for (const auto& [name, value] : attributes) out.key(name).string(value);
  write_document_history(out.end_object().key("course"), views.frames(), tasks);
}

/// See ReadDocument in schemas/shard_call.fbs.
std::string read_document_content(ViewReader& views, const IncomingShardCall& call) {
  const auto request = unpack<schema::ReadDocument>(call.argument());
  if (request.position) return std::string(read_chunk(views.frames(), call.shard(), request.position));
  const std::vector<TaskState> tasks = get_document_tasks(views, request.domain, request.id);
  const auto holder = std::ranges::find_if(tasks, [](const TaskState& task) { return !task.is_erased; });
  if (holder == tasks.end())
    throw RequestError(ErrorKind::gone, "erased", "the document's content is erased");
  return pack_document_layout(views.frames(), *holder);
}

void show_document(const CallPtr& call) {
  call->read_views([call](ViewReader& views) {
    const std::vector<TaskState> tasks = get_document_tasks(views, call->domain(), call->name());
    respond_with_stored_tasks(
        *call, views, tasks, [&](JsonWriter& out) { write_document_members(out, *call, views, tasks); },
        document_task_value_bytes_max);
  });
}

void download_document(const CallPtr& call) {
  send_document(call, document_content_query,
                pack(schema::ReadDocumentT{.domain = call->domain(), .id = call->name()}));
}

}  // namespace

void add_document_routes(Routes& routes, ShardCalls& calls) {
  calls.add_query(document_content_query, read_document_content);
  routes.push_back(
      run_on_home_shard({"GET", "/v1/documents/{id}", Right::read, Scope::domain, show_document}));
  routes.push_back({"GET", "/v1/documents/{id}/content", Right::read, Scope::domain, download_document});
}

}  // namespace waybill::api
