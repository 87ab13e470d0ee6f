// The routes under /v1/portal/deliveries.
#include <fmt/format.h>

#include "events/support/json/names.hpp"
#include "events/task/attempt_records.hpp"
#include "events/task/evidence.hpp"
#include "events/task/kinds.hpp"
#include "events/task/restart_precondition.hpp"
#include "tools/server/api/documents/document_download.hpp"
#include "tools/server/api/portal/portal_route.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/task_json/task_json.hpp"
#include "tools/server/api/tasks/task_filters.hpp"
#include "tools/server/engine/shard_calls.hpp"

namespace waybill::api {
namespace {

constexpr std::string_view delivery_document_query = "delivery_document";
constexpr std::size_t portal_attempts_max = 100;

/// Earlier deliveries to the same name were for a partner that has been deleted.
TaskFilter restrict_to_partner(TaskFilter filter, const Entity& partner) {
  filter.domains = std::vector{partner.domain};
  filter.partner = partner.name;
  filter.is_inbound = false;
  filter.created_after = partner.created_at;
  return filter;
}

/// The error is the same whether the task does not exist or is not a delivery to `partner`.
TaskState get_partner_delivery(ViewReader& views, const Entity& partner, std::string_view id_text) {
  const TaskFilter filter = restrict_to_partner({}, partner);
  const TaskId id = parse_id(id_text).value_or(0);
  const auto group = filter.matches(id) ? views.find_task_group(id) : std::nullopt;
  const auto task = group && filter.matches(*group) ? views.find_task(id) : std::nullopt;
  if (!task) throw make_not_found(fmt::format("there is no delivery \"{}\"", make_excerpt(id_text)));
  return *task;
}

/// The portal must not bypass a delay, a hold, a dependency or an operator's interrupt.
bool is_released_to_partner(const TaskState& task) {
  return task.attempted && !task.is_erased && task.status != Status::STOPPED && !task.interrupt_requested;
}

bool can_resend(const Task& task) {
  return is_released_to_partner(task.state) && check_restart(task, true) == Rejection::none;
}

void write_delivery_members(JsonWriter& out, const Task& task) {
  const schema::Document& document = *task.spec().document();
  out.key("id").id(task.state.id).key("status").string(get_status_name(task.state.status));
  out.key("message_type").string_or_null(to_view(task.spec().message_type()));
  out.key("content_type")
      .string_or_null(to_view(document.content_type()))
      .key("size")
      .number(document.size());
  out.key("created_at").time(task.creation().at()).key("updated_at").time(task.state.updated_at);
  out.key("next_attempt_at").time_or_null(is_waiting(task.state.status) ? task.state.next_attempt_at : 0);
  out.key("can_read").boolean(is_released_to_partner(task.state)).key("can_resend").boolean(can_resend(task));
}

/// Omits the message, which can name a node or a proxy, and the URL and headers, which can hold credentials.
void write_portal_attempt(JsonWriter& out, const AttemptRecord& attempt) {
  out.begin_object().key("number").number(attempt.number);
  out.key("started_at").time(attempt.started_at).key("ended_at").time_or_null(attempt.ended_at);
  out.key("outcome").string_or_null(attempt.outcome ? EnumNameEventType(*attempt.outcome) : "");
  out.key("cause").string_or_null(attempt.outcome == EventType::Failed ? EnumNameFailureCause(attempt.cause)
                                                                       : "");
  const auto status_code = decode_evidence(attempt.outcome_evidence).status_code;
  status_code ? out.key("status_code").number(*status_code) : out.key("status_code").null();
  out.key("output").raw(attempt.output.empty() ? std::string_view("null") : attempt.output).end_object();
}

void list_deliveries(const CallPtr& call, ViewReader& views, const Entity& partner) {
  const auto page = views.list_tasks(restrict_to_partner(parse_filter(call->parameters()), partner),
                                     call->get_page_limit(), call->find_parameter("cursor").value_or(""));
  call->respond_json(200, [&](JsonWriter& out) {
    out.begin_object().key("deliveries").begin_array();
    for (const TaskState& task : page.items) {
      write_delivery_members(out.begin_object(), read_task(views.frames(), task));
      out.end_object();
    }
    out.end_array().key("next").string_or_null(page.next.value_or("")).end_object();
  });
}

void show_delivery(const std::shared_ptr<HistoryIndexCache>& cache, const CallPtr& call, ViewReader& views,
                   const Entity& partner) {
  const TaskState task = get_partner_delivery(views, partner, call->name());
  call->respond_json(200, [&](JsonWriter& out) {
    write_delivery_members(out.begin_object(), read_task(views.frames(), task));
    out.key("attempts").begin_array();
    cache->read_index(views.frames(), task, [&](const HistoryIndex& history) {
      const std::size_t count = history.attempts.size();
      for (std::size_t index = count - std::min(count, portal_attempts_max); index < count; ++index)
        write_portal_attempt(out, read_attempt(views.frames(), task, history, index));
    });
    out.end_array().end_object();
  });
}

RequestError make_resend_error(const Call& call) {
  return {ErrorKind::conflict, "not_resendable",
          fmt::format(
              "delivery {} cannot be resent; it must have been attempted, be DONE, FAILED or ABORTED, and "
              "not be erased",
              call.name())};
}

void resend_delivery(const CallPtr& call, ViewReader& views, const Entity& partner) {
  schema::ActT act;
  const json::Document body = call->parse_json_body();
  act.ended_by = read_ended_by(body.root().require_object({"ended_before"}));
  const TaskState task = get_partner_delivery(views, partner, call->name());
  if (const auto error = find_restart_precondition_error(task, act.ended_by)) throw RequestError(*error);
  if (!can_resend(read_task(views.frames(), task))) throw make_resend_error(*call);
  // Without `describe`, the shard returns no reason for a rejection, which could name other tasks.
  act.action = schema::Action::restart;
  act.tasks = {task.id};
  act.force = true;
  call->send_request(std::move(act), [call](Reply& reply) {
    if (!reply.changed) throw make_resend_error(*call);
    call->respond(204, {});
  });
}

std::string read_delivery_document(ViewReader& views, const IncomingShardCall& call) {
  const auto request = unpack<schema::ReadDeliveryDocument>(call.argument());
  const TaskState task =
      get_partner_delivery(views, get_granted_partner(views, *request.grant), request.task);
  if (task.is_erased) throw RequestError(ErrorKind::gone, "erased", "the document's content is erased");
  if (!is_released_to_partner(task)) {
    throw RequestError(ErrorKind::conflict, "not_sent",
                       fmt::format("delivery {} has not been attempted, or has been stopped", request.task));
  }
  return pack_document_layout(views.frames(), task);
}

void download_delivery_document(const CallPtr& call) {
  schema::ReadDeliveryDocumentT request;
  request.grant = std::make_unique<schema::GrantT>(call->caller().partner_grant.value());
  request.task = call->name();
  send_document(call, delivery_document_query, pack(request));
}

}  // namespace

void add_portal_delivery_routes(Routes& routes, ShardCalls& calls) {
  calls.add_query(delivery_document_query, read_delivery_document);
  routes.push_back(make_portal_route("GET", "/deliveries", list_deliveries, {"status", "limit", "cursor"}));
  routes.push_back(make_portal_route("GET", "/deliveries/{id}",
                                     std::bind_front(show_delivery, std::make_shared<HistoryIndexCache>())));
  routes.push_back(make_portal_route("POST", "/deliveries/{id}/resend", resend_delivery));
  routes.push_back({"GET", "/v1/portal/deliveries/{id}/content", Right::portal, Scope::partner,
                    download_delivery_document});
}

}  // namespace waybill::api
