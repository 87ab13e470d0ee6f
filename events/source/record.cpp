#include "events/source/record.hpp"

#include <algorithm>
#include <ranges>

#include <absl/strings/ascii.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include "events/message/message.hpp"
#include "events/message/message_type.hpp"
#include "events/support/hash.hpp"
#include "events/support/json/document.hpp"
#include "events/support/json/names.hpp"
#include "events/support/limits.hpp"
#include "events/support/request_error.hpp"
#include "events/support/text.hpp"
#include "events/task/trace_context.hpp"

namespace waybill {
namespace {

constexpr std::string_view cloudevents_prefix = "ce_";

/// Kafka allows a name to repeat, and its clients take the last. Empty if the header is absent.
std::string_view find_record_header(const Record& record, std::string_view name) {
  const auto found = std::ranges::find_last(record.headers, name, &RecordHeader::name);
  return found.empty() ? std::string_view{} : found.front().value;
}

bool is_label_text(std::string_view bytes) {
  return bytes.size() <= limits::key_bytes_max && to_valid_utf8(bytes) == bytes;
}

std::string format_record_key(std::string_view key) {
  if (is_label_text(key) && std::ranges::none_of(key, absl::ascii_iscntrl)) return std::string(key);
  return "sha256:" + to_hex(sha256(key));
}

/// An attribute that `spec` already has keeps its value.
void add_record_attribute(schema::TaskSpecT& spec, std::string_view name, std::string_view value) {
  const auto next = std::ranges::lower_bound(spec.attributes, name, {}, &schema::AttributeT::name);
  if (next != spec.attributes.end() && (*next)->name == name) return;
  if (spec.attributes.size() == limits::attributes_max) {
    throw make_too_large(
        fmt::format("its ce_ headers would give the task more than {} attributes", limits::attributes_max));
  }
  spec.attributes.insert(next, std::make_unique<schema::AttributeT>(schema::AttributeT{
                                   .name = std::string(name), .value = std::string(value)}));
}

void read_trace_headers(const Record& record, schema::TaskSpecT& spec) {
  set_trace_context(spec, find_record_header(record, "traceparent"),
                    find_record_header(record, "tracestate"));
  if (!spec.traceparent.empty()) return;
  set_trace_context(spec, find_record_header(record, "ce_traceparent"),
                    find_record_header(record, "ce_tracestate"));
}

void read_cloudevents_headers(const Record& record, schema::TaskSpecT& spec) {
  for (const auto& [name, value] : record.headers | std::views::reverse) {
    if (!name.starts_with(cloudevents_prefix) || name == "ce_traceparent" || name == "ce_tracestate")
      continue;
    if (!is_label_text(name) || !is_label_text(value)) {
      throw make_invalid_request(fmt::format("the header {} must be UTF-8 of at most {} bytes",
                                             make_excerpt(name), limits::key_bytes_max));
    }
    add_record_attribute(spec, name, value);
  }
}

std::string_view read_record_content_type(const RecordMapping& mapping, const Record& record) {
  const std::string_view type = find_record_header(record, "content-type");
  if (type.empty()) return mapping.content_type;
  if (type.size() <= limits::key_bytes_max && std::ranges::all_of(type, absl::ascii_isprint)) return type;
  throw make_invalid_request(fmt::format(
      "the header content-type must be printable ASCII of at most {} bytes", limits::key_bytes_max));
}

/// Returns the value without its surrounding whitespace.
std::string read_record_json(std::string_view value) {
  static constexpr std::string_view root_name[] = {"the value"};
  if (value.size() > limits::value_bytes_max) {
    throw make_too_large(
        fmt::format("the value has {} bytes, and JSON may have {}", value.size(), limits::value_bytes_max));
  }
  try {
    return std::string(json::Document(value, root_name[0], root_name).root().get_raw_json());
  } catch (const RequestError& error) {
    // A task's message is published, so it must not quote the value.
    const std::string_view detail = error.what();
    throw make_invalid_request(std::string(detail.substr(0, detail.find(", at or after"))));
  }
}

void set_record_document(schema::SubmissionT& task, std::string content, std::string_view content_type) {
  task.spec->document = std::make_unique<schema::DocumentT>();
  task.spec->document->content_type = content_type;
  task.spec->document->size = content.size();
  task.content = std::move(content);
  task.has_content = true;
}

void read_record_message(const RecordMapping& mapping, const Record& record, schema::SubmissionT& message) {
  schema::TaskSpecT& spec = *message.spec;
  if (const std::string_view type = find_record_header(record, "ce_type"); !type.empty()) {
    check_message_type(type, "the header ce_type");
    spec.message_type = type;
  }
  message.is_valid_input = is_valid_input(message);
  if (!message.is_valid_input && is_json_media_type(spec.document->content_type))
    read_record_json(message.content);
  // It gives the document the same id after a crash. The timestamp distinguishes the records of a recreated
  // topic.
  spec.idempotency_key = fmt::format("source/{}/{}/{}", mapping.source, spec.origin->name, record.timestamp);
}

}  // namespace

void map_record(const RecordMapping& mapping, const Record& record, schema::SourceEntryT& entry) {
  schema::SubmissionT& task = *(entry.task = std::make_unique<schema::SubmissionT>());
  schema::TaskSpecT& spec = *(task.spec = std::make_unique<schema::TaskSpecT>(mapping.task));
  spec.origin = std::make_unique<schema::OriginT>();
  spec.origin->name = fmt::format(FMT_COMPILE("{}/{}@{}"), mapping.topic, record.partition, record.offset);
  if (!record.headers.empty()) read_trace_headers(record, spec);
  try {
    std::string key = record.key.empty() ? std::string() : format_record_key(record.key);
    if (!key.empty()) add_record_attribute(spec, "record_key", key);
    read_cloudevents_headers(record, spec);
    if (!record.value) throw make_invalid_request("the value is null");
    if (spec.service.empty()) {
      set_record_document(task, std::string(*record.value), read_record_content_type(mapping, record));
      if (!spec.message_type.empty()) read_record_message(mapping, record, task);
    } else {
      task.input = read_record_json(*record.value);
    }
    if (mapping.is_ordered) spec.mediation_key = std::move(key);
  } catch (const RequestError& error) {
    mark_record_unusable(entry, std::string(record.value.value_or("")), error.what());
  }
}

void mark_record_unusable(schema::SourceEntryT& entry, std::string value, std::string_view cause) {
  entry.error = fmt::format("unusable record: {}", cause);
  schema::TaskSpecT& spec = *entry.task->spec;
  spec.is_unusable_record = true;
  if (!spec.message_type.empty()) spec.service = unusable_message_service;
  for (std::string* field : {&spec.message_type, &spec.idempotency_key, &spec.mediation_key}) field->clear();
  spec.recipient_count = 0;
  // A job that has no input takes its document as one.
  if (!spec.service.empty()) entry.task->input = "null";
  set_record_document(*entry.task, std::move(value), "application/octet-stream");
}

}  // namespace waybill
