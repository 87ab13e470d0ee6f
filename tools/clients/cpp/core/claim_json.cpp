#include "tools/clients/cpp/core/claim_json.hpp"

#include "events/support/json/writer.hpp"
#include "tools/clients/cpp/core/report_json.hpp"

namespace waybill::client {

std::string serialize_claim(const WorkerSettings& settings, const ClaimIdentity& claim, Millis wait_ms) {
  std::string body;
  JsonWriter json(body);
  json.begin_object().key("worker").string(settings.name).key("claim_id").string(claim.id);
  json.key("services").begin_array().string(settings.service).end_array();
  if (settings.runs_workflows) json.key("workflows").begin_array().string(settings.service).end_array();
  json.key("max").number(claim.attempt_count_max).key("wait_ms").number(wait_ms);
  json.key("lease_ms").number(settings.lease_ms).end_object();
  return body;
}

std::vector<Assignment> parse_assignments(const json::SharedValue& response, const WorkerSettings& settings,
                                          const ConnectionOptions& connection) {
  std::vector<Assignment> assignments;
  for (const json::SharedValue& claimed : response["attempts"].get_items()) {
    schema::AttemptT& attempt = assignments.emplace_back().attempt;
    attempt.task = parse_id(claimed["task"].get_text()).value();
    attempt.token = parse_id(claimed["token"].get_text()).value();
    attempt.domain = connection.domain.empty() ? default_domain : connection.domain;
    attempt.service = settings.service;
    attempt.message_type = claimed["message_type"].get_text();
    attempt.attempt = claimed["attempt"].get_integer();
    attempt.timeout_ms = claimed["timeout_ms"].get_integer();
    attempt.traceparent = claimed["traceparent"].get_text();
    attempt.tracestate = claimed["tracestate"].get_text();
    for (const auto& [name, value] : claimed["attributes"].get_members()) {
      attempt.attributes.push_back(
          std::make_unique<schema::AttributeT>(schema::AttributeT{.name = name, .value = value.get_text()}));
    }
    if (claimed.has_member("input")) attempt.input = claimed["input"].get_raw_json();
    if (claimed.has_member("workflow")) attempt.workflow = parse_workflow_page(claimed["workflow"]);
  }
  return assignments;
}

}  // namespace waybill::client
