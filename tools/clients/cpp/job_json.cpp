#include "tools/clients/cpp/job_json.hpp"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include "actors/executors/output_json.hpp"
#include "events/support/json/shared_value.hpp"
#include "events/support/json/writer.hpp"

namespace waybill {
namespace {

[[noreturn]] void throw_invalid_job_field(std::size_t index, std::string_view message) {
  throw Error(400, "bad_json", fmt::format("tasks[{}].{}", index, message));
}

void write_job_timing(JsonWriter& json, const Job& job) {
  if (job.retry) {
    json.key("retry").begin_object().key("limit").number(job.retry->limit);
    json.key("wait_ms").number(job.retry->wait.count()).key("factor").real(job.retry->factor).end_object();
  }
  if (job.delay.count()) json.key("delay_ms").number(job.delay.count());
  if (job.timeout.count()) json.key("timeout_ms").number(job.timeout.count());
  if (job.priority) json.key("priority").number(job.priority);
}

void write_job_relations(JsonWriter& json, const Job& job) {
  json.member_if_set("mediation_key", job.mediation_key).member_if_set("parent", job.parent);
  json.member_if_set("fairness_key", job.fairness_key);
  json.member_if_set("traceparent", job.traceparent).member_if_set("tracestate", job.tracestate);
  if (!job.after.empty()) {
    json.key("after").begin_array();
    for (const std::string& id : job.after) json.string(id);
    json.end_array();
  }
  if (!job.attributes.empty()) {
    json.key("attributes").begin_object();
    for (const auto& [name, value] : job.attributes) json.key(name).string(value);
    json.end_object();
  }
}

/// Validates caller-supplied JSON first, so that it cannot inject other fields.
void write_job_json_fields(JsonWriter& json, const Job& job, std::size_t index) {
  if (!job.input.empty()) {
    if (!is_json_value(job.input))
      throw_invalid_job_field(index, "input must be JSON; text needs quotes of its own");
    json.key("input").raw(job.input);
  }
  if (job.other_fields.empty()) return;
  const json::SharedValue fields =
      is_json_value(job.other_fields) ? json::SharedValue(job.other_fields) : json::SharedValue();
  if (!fields.is_object()) throw_invalid_job_field(index, "other_fields must be a JSON object");
  for (const auto& [name, value] : fields.get_members()) json.key(name).raw(value.get_raw_json());
}

}  // namespace

std::string serialize_job_batch(std::span<const Job> jobs, std::string_view key_prefix,
                                const std::function<void(JsonWriter&)>& write_members) {
  std::string body;
  JsonWriter json(body);
  json.begin_object().key("tasks").begin_array();
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const Job& job = jobs[i];
    const bool needs_key = job.idempotency_key.empty() && !key_prefix.empty();
    json.begin_object().member_if_set("service", job.service);
    json.member_if_set("idempotency_key",
                       needs_key ? fmt::format("{}/{}", key_prefix, i) : job.idempotency_key);
    write_job_timing(json, job);
    write_job_relations(json, job);
    write_job_json_fields(json, job, i);
    if (write_members) write_members(json);
    json.end_object();
  }
  json.end_array().end_object();
  return body;
}

std::string serialize_message(const Message& message, std::string_view idempotency_key) {
  const Job settings{.delay = message.delay,
                     .priority = message.priority,
                     .mediation_key = message.mediation_key,
                     .attributes = message.attributes};
  std::string body;
  JsonWriter json(body);
  json.begin_object().key("type").string(message.type).member_if_set("idempotency_key", idempotency_key);
  write_job_timing(json, settings);
  write_job_relations(json, settings);
  json.key("document").begin_object().member_if_set("content_type", message.content_type);
  json.key("content_base64").string(absl::Base64Escape(message.content)).end_object().end_object();
  return body;
}

}  // namespace waybill
