#include <algorithm>
#include <array>

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "events/message/message.hpp"
#include "events/message/message_type.hpp"
#include "events/support/buffers.hpp"
#include "events/support/hash.hpp"
#include "events/support/json/document.hpp"
#include "events/support/json/names.hpp"
#include "events/task/trace_context.hpp"
#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::api {
namespace {

constexpr auto submission_fields = std::to_array<std::string_view>(
    {"service",  "input",        "partner",         "document",      "retry",      "run_at",      "delay_ms",
     "priority", "timeout_ms",   "idempotency_key", "mediation_key", "parent",     "after",       "kind",
     "items",    "long_running", "interruption",    "on_abort",      "attributes", "origin",      "steps",
     "awaited",  "compensates",  "headers",         "traceparent",   "tracestate", "fairness_key"});
constexpr std::int32_t int32_max = std::numeric_limits<std::int32_t>::max();

void read_document(json::Value document, schema::SubmissionT& task) {
  document.require_object({"id", "content_type", "content", "content_base64"});
  auto& metadata = *(task.spec->document = std::make_unique<schema::DocumentT>());
  if (const auto id = document["id"]) metadata.id = id.get_nonempty_string();
  if (metadata.id == "." || metadata.id == "..")
    document["id"].throw_invalid_value("cannot be . or .., which clients remove from a URL's path");
  if (const auto type = document["content_type"]) {
    metadata.content_type = type.get_nonempty_string();
    const auto is_printable = [](unsigned char character) { return character >= ' ' && character < 0x7f; };
    if (!std::ranges::all_of(metadata.content_type, is_printable)) {
      type.throw_invalid_value("must be a media type such as \"text/csv\"");
    }
  }

  const auto text = document["content"];
  const auto base64 = document["content_base64"];
  if (text && base64) base64.throw_invalid_value("cannot be given together with content");
  if (!text && !base64) {
    if (metadata.id.empty())
      document.throw_invalid_value("needs content, content_base64, or the id of a known document");
    return;
  }
  if (text) {
    task.content = text.get_string(limits::body_bytes_max);
  } else {
    const std::string_view encoded = base64.get_string(limits::body_bytes_max);
    if (!absl::Base64Unescape({encoded.data(), encoded.size()}, &task.content))
      base64.throw_invalid_value("is not base64");
  }
  task.has_content = true;
  metadata.size = task.content.size();
  if (!metadata.id.empty()) metadata.sha256 = to_hex(sha256(task.content));
  if (metadata.content_type.empty()) metadata.content_type = "application/octet-stream";
}

void read_work(json::Value object, schema::SubmissionT& task) {
  const auto service = object["service"];
  const auto partner = object["partner"];
  const auto document = object["document"];
  if (service && partner)
    partner.throw_invalid_value("cannot be given together with service: a task is a job or a delivery");
  if (partner) {
    task.spec->partner = partner.get_name();
    read_document(document, task);
    if (const auto headers = object["headers"]) task.headers = read_delivery_headers(headers);
  } else {
    if (!service)
      object.throw_invalid_value("needs a service (for a job), or a partner and a document (for a delivery)");
    if (document) document.throw_invalid_value("needs a partner; a job takes its data as input");
    if (const auto headers = object["headers"])
      headers.throw_invalid_value("needs a partner; a job takes its data as input");
    task.spec->service = service.get_name();
  }
  task.input = object["input"].get_raw_json();
}

void read_timing(json::Value object, schema::TaskSpecT& spec) {
  if (const auto retry = object["retry"]) spec.retry = std::make_unique<Retry>(read_retry(retry));
  if (const auto run_at = object["run_at"]) spec.run_at = run_at.get_time();
  if (const auto delay = object["delay_ms"]) {
    if (spec.run_at) delay.throw_invalid_value("cannot be given together with run_at");
    spec.delay_ms = delay.get_integer(0, timestamp_max);
  }
  if (const auto priority = object["priority"]) spec.priority = priority.get_integer(-int32_max, int32_max);
  if (const auto timeout = object["timeout_ms"]) spec.timeout_ms = timeout.get_integer(0, timestamp_max);
}

void read_relations(json::Value object, schema::TaskSpecT& spec) {
  if (const auto key = object["idempotency_key"]) spec.idempotency_key = key.get_nonempty_string();
  if (const auto key = object["mediation_key"]) spec.mediation_key = key.get_nonempty_string();
  if (const auto key = object["fairness_key"]) {
    if (!spec.partner.empty())
      key.throw_invalid_value("needs a service; each partner has its own queue already");
    spec.fairness_key = key.get_nonempty_string();
  }
  if (const auto parent = object["parent"]) spec.parent = format_id(read_task_id(parent));
  for (const auto& [name, flag] : {std::pair{"awaited", &spec.awaited}, {"compensates", &spec.compensates}}) {
    const json::Value value = object[name];
    *flag = value && value.get_boolean();
    if (*flag && spec.parent.empty()) value.throw_invalid_value("needs a parent");
  }
  if (const auto after = object["after"]) {
    for (const auto id : after.get_items(limits::after_max))
      spec.after.push_back(format_id(read_task_id(id)));
  }
}

void read_control(json::Value object, schema::TaskSpecT& spec) {
  spec.kind = read_kind(object["kind"]);
  spec.interruption = read_interruption(object["interruption"]);
  spec.on_abort = read_on_abort(object["on_abort"]);
  if (const auto items = object["items"]) spec.items = items.get_integer();
  if (const auto long_running = object["long_running"]) spec.long_running = long_running.get_boolean();
}

void read_labels(json::Value object, schema::TaskSpecT& spec) {
  spec.attributes = read_attributes(object["attributes"], limits::attributes_max);
  if (const auto origin = object["origin"]) {
    origin.require_object({"name", "link"});
    spec.origin = std::make_unique<schema::OriginT>();
    if (const auto name = origin["name"]) spec.origin->name = name.get_string();
    if (const auto link = origin["link"]) spec.origin->link = link.get_string();
  }
}

void read_trace_fields(json::Value object, schema::TaskSpecT& spec) {
  const auto traceparent = object["traceparent"];
  const auto tracestate = object["tracestate"];
  if (tracestate && !traceparent) tracestate.throw_invalid_value("needs a traceparent");
  if (!traceparent) return;
  if (!is_valid_traceparent(traceparent.get_string()))
    traceparent.throw_invalid_value("must be a W3C traceparent: 00-TRACE_ID-SPAN_ID-FLAGS, in lowercase hex");
  set_trace_context(spec, traceparent.get_string(),
                    tracestate ? tracestate.get_string(limits::header_value_bytes_max) : "");
}

void read_steps(json::Value steps, schema::SubmissionT& agent) {
  if (!agent.spec->partner.empty())
    steps.throw_invalid_value(
        "cannot be given with partner, since an agent sends nothing itself; make the delivery a step");
  if (agent.spec->kind == schema::Kind::unset) agent.spec->kind = schema::Kind::agent;
  if (agent.spec->kind != schema::Kind::agent)
    steps.throw_invalid_value("is only for a task of the kind \"agent\"");
  if (steps.get_items(limits::steps_max).size() == 0) steps.throw_invalid_value("must not be empty");
  std::size_t spec_bytes = pack(*agent.spec).size();
  for (const auto step : steps.get_items(limits::steps_max)) {
    for (const auto field : {"steps", "parent", "after", "idempotency_key"}) {
      if (step[field]) step[field].throw_invalid_value("cannot be given in a step");
    }
    agent.steps.push_back(std::make_unique<schema::SubmissionT>(read_submission(step)));
    spec_bytes += pack(*agent.steps.back()->spec).size();
  }
  if (spec_bytes > limits::spec_bytes_max) {
    throw make_too_large(fmt::format("{} have over {} bytes of settings; move data into their input",
                                     steps.get_path(), limits::spec_bytes_max));
  }
}

}  // namespace

void read_task_options(json::Value object, schema::TaskSpecT& spec) {
  read_timing(object, spec);
  read_control(object, spec);
  read_labels(object, spec);
}

schema::SubmissionT read_submission(json::Value object) {
  object.require_object(submission_fields);
  schema::SubmissionT task;
  task.spec = std::make_unique<schema::TaskSpecT>();
  read_work(object, task);
  read_task_options(object, *task.spec);
  read_relations(object, *task.spec);
  read_trace_fields(object, *task.spec);
  if (const auto steps = object["steps"]) read_steps(steps, task);
  return task;
}

schema::SubmissionT read_message(json::Value object) {
  object.require_object({"type", "document", "attributes", "idempotency_key", "mediation_key", "priority",
                         "run_at", "delay_ms", "origin", "traceparent", "tracestate"});
  schema::SubmissionT message;
  schema::TaskSpecT& spec = *(message.spec = std::make_unique<schema::TaskSpecT>());
  spec.message_type = object["type"].get_string();
  check_message_type(spec.message_type, "type");
  read_document(object["document"], message);
  if (!message.has_content) object["document"].throw_invalid_value("needs content or content_base64");
  message.is_valid_input = is_valid_input(message);
  // A parse of the content alone gives the right location in its error.
  if (!message.is_valid_input && is_json_media_type(spec.document->content_type))
    const json::Document content(message.content, "document.content, whose content_type is JSON,");
  read_timing(object, spec);
  read_relations(object, spec);
  read_labels(object, spec);
  read_trace_fields(object, spec);
  return message;
}

std::vector<std::unique_ptr<schema::AttributeT>> read_attributes(json::Value object, std::size_t count_max) {
  std::vector<std::unique_ptr<schema::AttributeT>> attributes;
  if (!object) return attributes;
  for (const auto member : object.get_members(count_max)) {
    if (member.key().empty() || member.key().size() > limits::key_bytes_max)
      object.throw_invalid_value(fmt::format("must have names of 1 to {} bytes", limits::key_bytes_max));
    auto& attribute = *attributes.emplace_back(std::make_unique<schema::AttributeT>());
    attribute.name = member.key();
    attribute.value = member.get_string();
  }
  std::ranges::sort(attributes, {}, &schema::AttributeT::name);
  return attributes;
}

Retry read_retry(json::Value object) {
  if (object.has_type(json::Type::string))
    return *find_retry_preset(object.get_choice({"default", "fa", "webhook"}));
  object.require_object({"limit", "wait_ms", "factor", "max_wait_ms", "jitter"});
  Retry retry;
  if (const auto limit = object["limit"]) retry.limit = limit.get_integer(0, int32_max);
  if (const auto wait = object["wait_ms"]) retry.wait_ms = wait.get_integer();
  if (const auto factor = object["factor"]) retry.factor = factor.get_number();
  if (const auto cap = object["max_wait_ms"])
    retry.max_wait_ms = cap.get_integer(1, std::numeric_limits<Millis>::max());
  if (const auto jitter = object["jitter"]) retry.jitter = jitter.get_number();
  try {
    check_retry(retry, "");
  } catch (const RequestError& error) {
    // Computing the path is slow, so only the error case does it.
    throw error.add_path_prefix(object.get_path());
  }
  return retry;
}

schema::SignalT read_signal(json::Value object, TaskId task) {
  object.require_object({"name", "payload", "idempotency_key"});
  schema::SignalT signal;
  signal.task = task;
  schema::WorkflowEntryT& entry = *(signal.entry = std::make_unique<schema::WorkflowEntryT>());
  entry.type = schema::EntryType::signal;
  entry.name = object["name"].get_nonempty_string();
  entry.value = object["payload"].get_raw_json(limits::entry_value_bytes_max);
  if (const auto key = object["idempotency_key"]) entry.idempotency_key = key.get_nonempty_string();
  return signal;
}

schema::RateT read_rate(json::Value object) {
  object.require_object({"limit", "per_ms"});
  schema::RateT rate;
  rate.limit = object["limit"].get_integer(1, int32_max);
  rate.per_ms = object["per_ms"].get_integer(1, timestamp_max);
  return rate;
}

// Each of these enums has `unset` first, and then the names in this order.
schema::Kind read_kind(json::Value kind) {
  return schema::Kind(
      kind ? 1 + kind.get_choice_index({"process", "action", "agent", "agent_action", "transmission"}) : 0);
}

schema::Interruption read_interruption(json::Value interruption) {
  return schema::Interruption(
      interruption ? 1 + interruption.get_choice_index({"none", "interruptible", "resubmittable"}) : 0);
}

schema::OnAbort read_on_abort(json::Value on_abort) {
  return schema::OnAbort(on_abort ? 1 + on_abort.get_choice_index({"stay", "retry"}) : 0);
}

Timestamp read_ended_by(json::Value body) {
  const json::Value time = body["ended_before"];
  return time ? std::max<Timestamp>(time.get_time() - 1, 1) : 0;
}

TaskId read_task_id(json::Value id) {
  const auto parsed = parse_id(id.get_string());
  if (!parsed || *parsed == 0)
    id.throw_invalid_value(fmt::format("names no task: \"{}\"", make_excerpt(id.get_string())));
  return *parsed;
}

}  // namespace waybill::api
