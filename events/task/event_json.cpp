#include "events/task/event_json.hpp"

#include <algorithm>

#include "events/support/buffers.hpp"
#include "events/task/state.hpp"

namespace waybill {
namespace {

/// `table` is a TaskSpec or a published Event.
template <class Table>
void write_label_fields(JsonWriter& json, const Table& table) {
  if (table.attributes()) {
    json.key("attributes").begin_object();
    for (const auto* pair : *table.attributes())
      json.key(to_view(pair->name())).string(to_view(pair->value()));
    json.end_object();
  }
  json.member_if_set("traceparent", to_view(table.traceparent()))
      .member_if_set("tracestate", to_view(table.tracestate()));
}

void write_created_fields(JsonWriter& json, const schema::TaskSpec& spec) {
  if (const auto* document = spec.document()) {
    json.key("document").begin_object().member_if_set("id", to_view(document->id()));
    json.member_if_set("content_type", to_view(document->content_type()));
    json.key("size").number(document->size()).end_object();
  }
  if (spec.priority()) json.key("priority").number(spec.priority());
  json.member_if_set("idempotency_key", to_view(spec.idempotency_key()))
      .member_if_set("mediation_key", to_view(spec.mediation_key()))
      .member_if_set("fairness_key", to_view(spec.fairness_key()))
      .member_if_set("parent", to_view(spec.parent()))
      .member_if_set("message_type", to_view(spec.message_type()))
      .member_if_set("schedule", to_view(spec.schedule()))
      .member_if_set("resubmitted_from", to_view(spec.resubmitted_from()));
  if (spec.awaited()) json.key("awaited").boolean(true);
  if (spec.after()) {
    json.key("after").begin_array();
    for (const auto* id : *spec.after()) json.string(to_view(id));
    json.end_array();
  }
  write_label_fields(json, spec);
}

void write_output_fields(JsonWriter& json, const schema::Event& event) {
  if (event.output_size()) json.key("output_size").number(event.output_size());
  if (!event.output()) return;
  // An event must fit one line. In JSON, a line break can only be whitespace.
  std::string output(to_view(event.output()));
  std::ranges::replace_if(output, [](char character) { return character == '\n' || character == '\r'; }, ' ');
  json.key("output").raw(output);
}

void write_outcome_fields(JsonWriter& json, const schema::Event& event) {
  if (event.attempt_seq()) {
    json.key("attempt_seq").number(event.attempt_seq());
    json.key("transport_time_ms").number(event.transport_time_ms());
  }
  json.member_if_set("message", to_view(event.message()))
      .member_if_set("failed_by", to_view(event.failed_by()));
  if (event.cause() != schema::FailureCause::document)
    json.key("cause").string(EnumNameFailureCause(event.cause()));
  if (event.wait_ms()) json.key("wait_ms").number(*event.wait_ms());
  if (event.final()) json.key("final").boolean(true);
}

std::string_view get_other_task_field(EventType type) {
  if (type == EventType::Spawned || type == EventType::Signaled) return "child";
  return type == EventType::Restarted ? "restarted_with" : "resubmitted_as";
}

}  // namespace

void write_event(JsonWriter& json, const schema::Event& event) {
  json.begin_object().key("task").string(to_view(event.task())).key("seq").number(event.seq());
  json.key("type").string(EnumNameEventType(event.type())).key("at").time(event.at());
  json.key("by").string(to_view(event.by())).key("domain").string(to_view(event.domain()));
  json.member_if_set("service", to_view(event.service()))
      .member_if_set("partner", to_view(event.partner()))
      .member_if_set("queue", to_view(event.queue()));
  json.key("status").string(get_status_name(event.status()));
  json.key("run_state").string(EnumNameRunState(event.run_state()));
  json.key("retries").number(event.retries());
  if (event.is_inbound()) json.key("inbound").boolean(true);
  if (event.long_running()) json.key("long_running").boolean(true);
  if (event.acknowledgement() != AcknowledgementStatus::none)
    json.key("acknowledgement").string(EnumNameAcknowledgementStatus(event.acknowledgement()));

  if (event.spec()) write_created_fields(json, *event.spec());
  json.member_if_set("node", to_view(event.node())).member_if_set("worker", to_view(event.worker()));
  write_outcome_fields(json, event);
  if (event.next_attempt_at()) json.key("next_attempt_at").time(event.next_attempt_at());
  if (const auto* progress = event.progress()) {
    json.key("progress").begin_object().key("done").number(progress->done());
    if (progress->total()) json.key("total").number(*progress->total());
    json.end_object();
  }
  if (event.is_workflow()) json.key("workflow").boolean(true);
  if (event.resubmit()) json.key("resubmit").boolean(true);
  if (event.ends_retry_wait()) json.key("ends_retry_wait").boolean(true);
  if (event.keeps_result()) json.key("keeps_result").boolean(true);
  json.member_if_set(get_other_task_field(event.type()), to_view(event.other_task()));
  write_label_fields(json, event);
  write_output_fields(json, event);
  json.end_object();
}

std::string event_json(const schema::Event& event) {
  std::string text;
  JsonWriter json(text);
  write_event(json, event);
  return text;
}

void write_history(JsonWriter& json, std::span<const std::string> events) {
  json.begin_object().key("events").begin_array();
  for (const std::string& event : events) write_event(json, get_root<schema::Event>(event));
  json.end_array().end_object();
}

}  // namespace waybill
