#include <absl/strings/escaping.h>

#include "events/edi/tracking_json.hpp"
#include "events/support/text.hpp"
#include "tools/server/api/task_json/subscription_json.hpp"
#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::api {
namespace {

void write_origin(JsonWriter& out, const schema::OriginT& origin) {
  out.begin_object()
      .key("name")
      .string_or_null(origin.name)
      .key("link")
      .string_or_null(origin.link)
      .end_object();
}

void write_after(JsonWriter& out, const schema::TaskSpecT& spec) {
  out.key("after").begin_array();
  for (const std::string& id : spec.after) out.string(id);
  out.end_array();
}

void write_number_or_null(JsonWriter& out, std::string_view name, bool is_set, std::int64_t number) {
  is_set ? out.key(name).number(number) : out.key(name).null();
}

void write_value(JsonWriter& out, std::string_view name, std::string_view json) {
  json.empty() ? out.key(name).null() : out.key(name).raw(json);
}

Status get_single_task_document_status(Status task) {
  if (!is_final(task)) return Status::PENDING;
  return task == Status::DONE ? Status::DONE : Status::FAILED;
}

void write_task_document(JsonWriter& out, const schema::TaskDetailT& task, Status status) {
  const schema::DocumentT& document = *task.spec->document;
  out.begin_object().key("id").string(document.id.empty() ? format_id(task.id) : document.id);
  out.key("content_type").string_or_null(document.content_type).key("size").number(document.size);
  out.key("status").string(get_status_name(status)).end_object();
}

void write_task_settings(JsonWriter& out, const schema::TaskSpecT& spec) {
  write_retry(out.key("retry"), spec.retry ? *spec.retry : Retry{});
  spec.run_at ? out.key("run_at").time(*spec.run_at) : out.key("run_at").null();
  write_number_or_null(out, "delay_ms", spec.delay_ms.has_value(), spec.delay_ms.value_or(0));
  out.key("priority").number(spec.priority);
  write_number_or_null(out, "timeout_ms", spec.timeout_ms, spec.timeout_ms);
  out.key("idempotency_key").string_or_null(spec.idempotency_key);
  out.key("mediation_key").string_or_null(spec.mediation_key);
  out.key("fairness_key").string_or_null(spec.fairness_key);
  out.key("parent").string_or_null(spec.parent);
  write_after(out, spec);
  out.key("kind").string(EnumNameKind(spec.kind));
  write_number_or_null(out, "items", spec.items.has_value(), spec.items.value_or(0));
  out.key("interruption").string(EnumNameInterruption(spec.interruption));
  out.key("on_abort").string(EnumNameOnAbort(spec.on_abort));
  write_named_values(out.key("attributes"), spec.attributes);
  out.member_if_set("traceparent", spec.traceparent).member_if_set("tracestate", spec.tracestate);
  // An erased origin has neither.
  if (spec.origin && !(spec.origin->name.empty() && spec.origin->link.empty())) {
    write_origin(out.key("origin"), *spec.origin);
  } else {
    out.key("origin").null();
  }
  out.key("schedule").string_or_null(spec.schedule).member_if_set("message_type", spec.message_type);
  out.key("resubmitted_from").string_or_null(spec.resubmitted_from);
}

void write_task_execution(JsonWriter& out, const schema::TaskDetailT& task) {
  const bool has_transport_status = task.transport_status != schema::ReportStatus::none;
  out.key("retries").number(task.retries).key("next_attempt_at").time_or_null(task.next_attempt_at);
  out.key("node").string_or_null(task.node).key("worker").string_or_null(task.worker);
  write_number_or_null(out, "process_id", task.process_id, task.process_id);
  out.key("transport_status")
      .string_or_null(has_transport_status ? EnumNameReportStatus(task.transport_status) : "");
  out.key("transport_message").string_or_null(task.transport_message);
  write_number_or_null(out, "transport_time_ms", has_transport_status, task.transport_time_ms);
  if (const auto& progress = task.progress) {
    out.key("progress").begin_object().key("done").number(progress->done);
    write_number_or_null(out, "total", progress->total.has_value(), progress->total.value_or(0));
    out.end_object();
  } else {
    out.key("progress").null();
  }
  out.key("long_running").boolean(task.long_running).key("was_aborted").boolean(task.was_aborted);
  out.key("resubmitted_as").string_or_null(task.resubmitted_as).key("blocked_by").begin_array();
  for (const TaskId id : task.blocked_by) out.id(id);
  out.end_array();
  if (out.key("wait_reason"); const auto& reason = task.wait_reason) {
    out.begin_object()
        .key("type")
        .string(EnumNameWaitType(reason->type))
        .key("message")
        .string(reason->message);
    out.key("until").time_or_null(reason->until).end_object();
  } else {
    out.null();
  }
  out.key("created_at").time(task.created_at).key("started_at").time_or_null(task.started_at);
  out.key("updated_at").time(task.updated_at).key("erased_at").time_or_null(task.erased_at);
}

/// A plain job or a delivery has none of these members.
void write_workflow_members(JsonWriter& out, const schema::TaskDetailT& task) {
  if (task.is_workflow) out.key("workflow").boolean(true);
  if (task.spec->awaited) out.key("awaited").boolean(true);
  if (task.spec->compensates) out.key("compensates").boolean(true);
  if (!task.suspension) return;
  out.key("waiting_for").begin_object().key("signals").begin_array();
  for (const std::string& name : task.suspension->signals) out.string(name);
  out.end_array().key("until").time_or_null(task.next_attempt_at).end_object();
}

}  // namespace

void write_subscriptions(JsonWriter& out, Subscriptions subscriptions) {
  out.begin_array();
  for (const auto& subscription : subscriptions) {
    out.begin_object().key("type").string(subscription->type).key("attributes").begin_object();
    for (const auto& attribute : subscription->attributes) out.key(attribute->name).string(attribute->value);
    out.end_object().end_object();
  }
  out.end_array();
}

void write_retry(JsonWriter& out, const Retry& retry) {
  out.begin_object().key("limit").number(retry.limit).key("wait_ms").number(retry.wait_ms);
  out.key("factor").real(retry.factor);
  if (retry.max_wait_ms) out.key("max_wait_ms").number(retry.max_wait_ms);
  if (retry.jitter != 0) out.key("jitter").real(retry.jitter);
  out.end_object();
}

void write_named_values(JsonWriter& out, const std::vector<std::unique_ptr<schema::AttributeT>>& values) {
  out.begin_object();
  for (const auto& entry : values) out.key(entry->name).string(entry->value);
  out.end_object();
}

void write_content_field(JsonWriter& out, std::string_view bytes) {
  if (to_valid_utf8(bytes) == bytes) {
    out.key("content").string(bytes);
  } else {
    out.key("content_base64").string(absl::Base64Escape({bytes.data(), bytes.size()}));
  }
}

void write_submission(JsonWriter& out, const schema::SubmissionT& task) {
  const schema::TaskSpecT& spec = *task.spec;
  out.begin_object().member_if_set("service", spec.service).member_if_set("partner", spec.partner);
  if (spec.document) {
    out.key("document").begin_object().member_if_set("id", spec.document->id);
    out.member_if_set("content_type", spec.document->content_type);
    if (task.has_content) write_content_field(out, task.content);
    out.end_object();
  }
  if (!task.input.empty()) out.key("input").raw(task.input);
  if (spec.retry) write_retry(out.key("retry"), *spec.retry);
  if (spec.run_at) out.key("run_at").time(*spec.run_at);
  if (spec.delay_ms) out.key("delay_ms").number(*spec.delay_ms);
  if (spec.priority) out.key("priority").number(spec.priority);
  if (spec.timeout_ms) out.key("timeout_ms").number(spec.timeout_ms);
  out.member_if_set("idempotency_key", spec.idempotency_key)
      .member_if_set("mediation_key", spec.mediation_key);
  out.member_if_set("fairness_key", spec.fairness_key).member_if_set("parent", spec.parent);
  if (!spec.after.empty()) write_after(out, spec);
  if (spec.kind != schema::Kind::unset) out.key("kind").string(EnumNameKind(spec.kind));
  if (spec.items) out.key("items").number(*spec.items);
  if (spec.long_running) out.key("long_running").boolean(true);
  if (spec.interruption != schema::Interruption::unset) {
    out.key("interruption").string(EnumNameInterruption(spec.interruption));
  }
  if (spec.on_abort != schema::OnAbort::unset) out.key("on_abort").string(EnumNameOnAbort(spec.on_abort));
  if (!spec.attributes.empty()) write_named_values(out.key("attributes"), spec.attributes);
  if (spec.origin) write_origin(out.key("origin"), *spec.origin);
  if (!task.steps.empty()) {
    out.key("steps").begin_array();
    for (const auto& step : task.steps) write_submission(out, *step);
    out.end_array();
  }
  out.end_object();
}

void write_task(JsonWriter& out, const schema::TaskDetailT& task, std::optional<Status> document_status) {
  out.begin_object().key("id").id(task.id).key("domain").string(task.domain);
  out.key("status")
      .string(get_status_name(task.status))
      .key("run_state")
      .string(EnumNameRunState(task.run_state));
  out.key("service").string_or_null(task.spec->service).key("partner").string_or_null(task.spec->partner);
  if (task.spec->is_inbound) out.key("inbound").boolean(true);
  out.key("queue").string_or_null(task.queue).key("document");
  if (task.spec->document) {
    write_task_document(out, task, document_status.value_or(get_single_task_document_status(task.status)));
  } else {
    out.null();
  }
  write_value(out, "input", task.input);
  write_value(out, "output", task.output);
  out.key("input_size").number(task.input_size).key("output_size").number(task.output_size);
  write_task_settings(out, *task.spec);
  write_task_execution(out, task);
  write_workflow_members(out, task);
  if (task.acknowledgement != AcknowledgementStatus::none)
    edi::write_tracking(out.key("acknowledgement"), task.acknowledgement, task.tracking.get());
  out.key("actions").begin_array();
  for (const schema::Action action : task.actions) out.string(EnumNameAction(action));
  out.end_array().end_object();
}

}  // namespace waybill::api
