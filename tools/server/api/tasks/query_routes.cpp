// The routes that read tasks from the views.
#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "events/support/assert.hpp"
#include "events/task/attempt_records.hpp"
#include "events/task/detail.hpp"
#include "events/task/event_json.hpp"
#include "events/task/task.hpp"
#include "projections/task_status/task_tree.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/page_merge.hpp"
#include "tools/server/api/tasks/stored_tasks.hpp"
#include "tools/server/api/tasks/task_filters.hpp"

namespace waybill::api {
namespace {

constexpr std::size_t tree_tasks_max = 1'000;
constexpr std::size_t history_page_items_max = 1'000;
/// A page ends with the item that reaches this size, since one attempt's output may have 16 MiB.
constexpr std::size_t history_page_bytes = 4 << 20;

/// Responds with a page of the array `member`. The cursor is the number of items on the earlier pages.
void respond_with_history_page(const Call& call, std::string_view member, std::size_t item_count,
                               std::size_t limit,
                               const std::function<void(JsonWriter&, std::size_t index)>& write_item) {
  const bool has_cursor = !call.find_parameter("cursor").value_or("").empty();
  std::size_t index = has_cursor ? *call.get_integer_parameter("cursor", 0, UINT32_MAX) : 0;
  const std::size_t end = std::min(index + limit, item_count);
  std::string text;
  JsonWriter out(text);
  out.begin_object().key(member).begin_array();
  for (std::size_t size = 0; index < end && size < history_page_bytes; ++index) {
    std::string item;
    JsonWriter item_out(item);
    write_item(item_out, index);
    size += item.size();
    out.raw(item);
  }
  out.end_array().key("next").string_or_null(index < item_count ? std::to_string(index) : "").end_object();
  call.respond(200, std::move(text));
}

void respond_with_events(const Call& call, FrameSource& frames, const TaskState& task,
                         const HistoryIndex& history) {
  const auto limit =
      call.get_integer_parameter("limit", 1, history_page_items_max).value_or(history_page_items_max);
  respond_with_history_page(call, "events", history.events.size(), limit,
                            [&](JsonWriter& out, std::size_t index) {
                              write_event(out, read_event(frames, task.id, history.events[index]));
                            });
}

void respond_with_attempts(const Call& call, FrameSource& frames, const TaskState& task,
                           const HistoryIndex& history) {
  respond_with_history_page(call, "attempts", history.attempts.size(), call.get_page_limit(),
                            [&](JsonWriter& out, std::size_t index) {
                              write_attempt(out, read_attempt(frames, task, history, index));
                            });
}

Route make_history_route(std::string_view path_suffix, const std::shared_ptr<HistoryIndexCache>& cache,
                         void (*respond)(const Call&, FrameSource&, const TaskState&, const HistoryIndex&),
                         std::vector<std::string_view> parameters = {"limit", "cursor"}) {
  const auto respond_with_index = [cache, respond](const Call& call, ViewReader& views,
                                                   const TaskState& task) {
    cache->read_index(views.frames(), task,
                      [&](const HistoryIndex& history) { respond(call, views.frames(), task, history); });
  };
  return make_task_query_route(path_suffix, respond_with_index, std::move(parameters));
}

void respond_with_log(const Call& call, ViewReader& views, const TaskState& task) {
  const auto from = call.get_integer_parameter("from", 0, std::numeric_limits<std::int64_t>::max());
  TaskLog log = read_log(views.frames(), task, from.value_or(0));
  call.exchange().respond({200,
                           std::move(log.text),
                           "text/plain; charset=utf-8",
                           {{"Waybill-Log-Offset", std::to_string(log.end)}}});
}

void respond_with_attempt_logs(const Call& call, FrameSource& frames, const TaskState& task,
                               const HistoryIndex& history) {
  const auto get_seq = [&](const AttemptPositions& attempt) {
    return read_event(frames, task.id, attempt.attempted).seq();
  };
  call.respond_json(200, [&](JsonWriter& out) {
    out.begin_object().key("attempts").begin_array();
    for (const AttemptLog& log : read_attempt_logs(frames, task)) {
      const auto attempt = std::ranges::lower_bound(history.attempts, log.attempt_seq, {}, get_seq);
      WAYBILL_ASSERT(attempt != history.attempts.end(), "each log chunk belongs to an attempt");
      out.begin_object().key("number").number(attempt - history.attempts.begin() + 1);
      out.key("started_at").time(read_event(frames, task.id, attempt->attempted).at());
      out.key("text").string(log.text).end_object();
    }
    out.end_array().end_object();
  });
}

void respond_with_tree(const Call& call, ViewReader& views, const TaskState& task) {
  const TaskTree tree = read_task_tree(views, task, tree_tasks_max);
  respond_with_stored_tasks(call, views, tree.tasks, [&](JsonWriter& out) {
    out.key("truncated").boolean(!tree.omitted_children.empty()).key("omitted_children").begin_object();
    for (const auto& [parent, count] : tree.omitted_children) out.key(format_id(parent)).number(count);
    out.end_object();
  });
}

void list_stored_tasks(const CallPtr& call) {
  call->read_views(
      [call, filter = parse_query_filter(*call), limit = call->get_page_limit()](ViewReader& views) {
        const auto page = views.list_tasks(filter, limit, call->find_parameter("cursor").value_or(""));
        respond_with_task_page(*call, views, page);
      });
}

}  // namespace

Route make_task_query_route(std::string_view path_suffix,
                            std::function<void(const Call&, ViewReader&, const TaskState&)> respond,
                            std::vector<std::string_view> parameters) {
  const auto handle = [respond](const CallPtr& call) {
    call->read_views([call, respond](ViewReader& views) {
      const auto task = views.find_task(call->task());
      if (!task) throw make_not_found(fmt::format("task {} has just been removed", format_id(call->task())));
      respond(*call, views, *task);
    });
  };
  return {"GET",       fmt::format("/v1/tasks/{{id}}{}", path_suffix),
          Right::read, Scope::task,
          handle,      std::move(parameters)};
}

void add_query_routes(Routes& routes, ShardCalls& calls) {
  add_document_task_query(calls);
  routes.push_back(run_on_domain_shards({"GET", "/v1/tasks", Right::read, Scope::domains, list_stored_tasks,
                                         get_filter_parameters({"limit", "cursor"})},
                                        make_page_merge("tasks", SortOrder::descending)));
  routes.push_back(make_task_query_route("", respond_with_stored_task));
  const auto history_cache = std::make_shared<HistoryIndexCache>();
  routes.push_back(make_history_route("/events", history_cache, respond_with_events));
  routes.push_back(make_history_route("/attempts", history_cache, respond_with_attempts));
  routes.push_back(make_task_query_route("/log", respond_with_log, {"from"}));
  routes.push_back(make_history_route("/log/attempts", history_cache, respond_with_attempt_logs, {}));
  routes.push_back(make_task_query_route("/tree", respond_with_tree));
}

}  // namespace waybill::api
