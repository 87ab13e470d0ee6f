// Converts tasks from and to the API's JSON.
#pragma once

#include <optional>
#include <string>

#include "events/support/json/value.hpp"
#include "events/support/json/writer.hpp"
#include "events/task/delivery_headers.hpp"
#include "events/task/retry.hpp"
#include "events/task/state.hpp"
#include "schemas/request_generated.h"

namespace waybill::api {

/// These throw a RequestError that names the field. They validate all that needs no shard state.
schema::SubmissionT read_submission(json::Value task);
/// The fields for timing, control and labels, which `task` may have among others.
void read_task_options(json::Value task, schema::TaskSpecT& spec);
/// As in schema::Publish.
schema::SubmissionT read_message(json::Value message);
/// Sorted by name. None if the value is missing.
std::vector<std::unique_ptr<schema::AttributeT>> read_attributes(json::Value attributes,
                                                                 std::size_t count_max);
schema::SignalT read_signal(json::Value signal, TaskId task);
/// `other_reserved_names` are in lower case.
HeaderList read_headers(json::Value object, json::Names other_reserved_names = {});
HeaderList read_delivery_headers(json::Value object);
/// An object, or a preset's name.
Retry read_retry(json::Value retry);
schema::RateT read_rate(json::Value rate);
TaskId read_task_id(json::Value id);
/// Converts a restart's `ended_before` to `Act.ended_by`.
Timestamp read_ended_by(json::Value body);
/// `unset` if the value is missing.
schema::Kind read_kind(json::Value kind);
schema::Interruption read_interruption(json::Value interruption);
schema::OnAbort read_on_abort(json::Value on_abort);

/// Each writes one complete JSON value.
void write_retry(JsonWriter& out, const Retry& retry);
/// An object of names and values.
void write_named_values(JsonWriter& out, const std::vector<std::unique_ptr<schema::AttributeT>>& values);
/// In the format that `read_submission` accepts. Never writes `headers`.
void write_submission(JsonWriter& out, const schema::SubmissionT& task);
/// Without `document_status`, assumes that `task` is the document's only task.
void write_task(JsonWriter& out, const schema::TaskDetailT& task,
                std::optional<Status> document_status = std::nullopt);
/// The field `content`, or `content_base64` if the bytes are not UTF-8.
void write_content_field(JsonWriter& out, std::string_view bytes);

}  // namespace waybill::api
