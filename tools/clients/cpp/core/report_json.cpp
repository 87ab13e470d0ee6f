#include "tools/clients/cpp/core/report_json.hpp"

#include <algorithm>

#include "events/task/state.hpp"
#include "events/task/workflow_json.hpp"

namespace waybill::client {
namespace {

using schema::ReportStatus;

void write_workflow_members(JsonWriter& json, const schema::WorkflowReportT& report) {
  json.key("checkpoints").begin_array();
  for (const auto& checkpoint : report.checkpoints) write_entry(json, *checkpoint);
  json.end_array().member_if_set("failed_step", report.failed_step);
  if (report.cursor) json.key("cursor").number(*report.cursor);
  if (report.until) json.key("until").number(report.until);
  if (report.signals.empty()) return;
  json.key("signals").begin_array();
  for (const std::string& name : report.signals) json.string(name);
  json.end_array();
}

/// Returns the first of `values` if none has the name.
template <class Enum, std::size_t count>
Enum parse_enum_name(const Enum (&values)[count], const char* (*get_name)(Enum),
                     const json::SharedValue& name) {
  const Enum* found = std::ranges::find(values, name.get_text(), get_name);
  return found != std::end(values) ? *found : values[0];
}

schema::WorkflowEntryT parse_entry(const json::SharedValue& object) {
  schema::WorkflowEntryT entry;
  entry.seq = object["seq"].get_integer();
  entry.at = object["at"].get_integer();
  entry.type = parse_enum_name(schema::EnumValuesEntryType(), schema::EnumNameEntryType, object["type"]);
  entry.name = object["name"].get_text();
  if (object.has_member("value")) entry.value = object["value"].get_raw_json();
  entry.kind = parse_enum_name(schema::EnumValuesStepKind(), schema::EnumNameStepKind, object["kind"]);
  entry.status =
      parse_enum_name(schema::EnumValuesStepStatus(), schema::EnumNameStepStatus, object["status"]);
  entry.wait = object["wait"].get_integer();
  entry.until = object["until"].get_integer();
  entry.signal = object["signal"].get_integer();
  entry.task = parse_id(object["task"].get_text()).value_or(0);
  entry.child_status = parse_status(object["status"].get_text()).value_or(Status::NEW);
  entry.message = object["message"].get_text();
  entry.is_value_omitted = object["value_omitted"].is_true();
  return entry;
}

}  // namespace

std::string serialize_reports(std::span<const schema::ReportT> reports, std::string_view claim) {
  std::string body;
  JsonWriter json(body);
  json.begin_object().key("reports").begin_array();
  for (const schema::ReportT& report : reports) {
    json.begin_object().key("task").id(report.task).key("token").id(report.token);
    json.key("status").string(report.status == ReportStatus::returned ? "return"
                                                                      : EnumNameReportStatus(report.status));
    json.member_if_set("message", report.message).member_if_set("log", report.log);
    if (!report.output.empty()) json.key("output").raw(report.output);
    if (!report.retry) json.key("retry").boolean(false);
    if (report.transport_time_ms) json.key("transport_time_ms").number(*report.transport_time_ms);
    if (report.log_skipped) json.key("log_skipped").number(report.log_skipped);
    if (report.process_id) json.key("process_id").number(report.process_id);
    if (report.progress) {
      json.key("progress").begin_object().key("done").number(report.progress->done);
      if (report.progress->total) json.key("total").number(*report.progress->total);
      json.end_object();
    }
    if (report.workflow) write_workflow_members(json, *report.workflow);
    json.end_object();
  }
  json.end_array();
  if (!claim.empty()) json.key("claim").raw(claim);
  json.end_object();
  return body;
}

schema::ReportResultT parse_report_result(const json::SharedValue& object) {
  schema::ReportResultT result;
  result.ok = object["ok"].is_true();
  result.code = object["code"].get_text();
  result.detail = object["detail"].get_text();
  result.is_suspended = object["suspended"].is_true();
  if (object.has_member("cursor")) result.workflow = parse_workflow_page(object);
  return result;
}

std::unique_ptr<schema::WorkflowPageT> parse_workflow_page(const json::SharedValue& object) {
  auto page = std::make_unique<schema::WorkflowPageT>();
  for (const json::SharedValue& entry : object["entries"].get_items())
    page->entries.push_back(std::make_unique<schema::WorkflowEntryT>(parse_entry(entry)));
  page->after = object["after"].get_integer();
  page->cursor = object["cursor"].get_integer();
  page->has_more = object["more"].is_true();
  page->now = object["now"].get_integer();
  page->run = object["run"].get_integer();
  page->generation = object["generation"].get_integer();
  return page;
}

}  // namespace waybill::client
