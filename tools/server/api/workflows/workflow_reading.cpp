#include "tools/server/api/workflows/workflow_reading.hpp"

#include <algorithm>

#include "tools/server/api/task_json/task_json.hpp"

namespace waybill::api {
namespace {

schema::WorkflowEntryT read_checkpoint(json::Value object) {
  object.require_object(
      {"name", "status", "wait", "kind", "value", "until", "started_at", "signal", "task", "cause"});
  schema::WorkflowEntryT entry;
  entry.name = object["name"].get_nonempty_string();
  // The names are in the order of their enums.
  if (const auto status = object["status"])
    entry.status = schema::StepStatus(status.get_choice_index({"done", "failed", "interrupted", "waiting"}));
  if (const auto kind = object["kind"])
    entry.kind = schema::StepKind(kind.get_choice_index({"step", "sleep", "signal", "call", "delivery"}));
  const auto wait = object["wait"];
  if (entry.status == schema::StepStatus::waiting) {
    entry.wait = wait ? wait.get_integer(1, INT32_MAX) : 1;
  } else if (wait) {
    wait.throw_invalid_value("needs the status \"waiting\"");
  }
  // The shard checks its size, so that one value cannot fail the reports of other workflows.
  entry.value = object["value"].get_raw_json(limits::body_bytes_max);
  if (const auto until = object["until"]) entry.until = until.get_integer(1, timestamp_max);
  if (const auto start = object["started_at"]) entry.started_at = start.get_integer(0, timestamp_max);
  if (const auto signal = object["signal"]) entry.signal = signal.get_integer(1, UINT32_MAX);
  if (const auto task = object["task"]) entry.task = read_task_id(task);
  if (const auto cause = object["cause"]) entry.cause = cause.get_nonempty_string();
  return entry;
}

}  // namespace

void read_claimed_workflows(json::Value workflows, schema::ClaimT& claim) {
  if (!workflows) return;
  for (const auto service : workflows.get_items(limits::claim_services_max)) {
    if (!std::ranges::contains(claim.services, claim.workflows.emplace_back(service.get_name())))
      service.throw_invalid_value("must also be in services");
  }
}

std::unique_ptr<schema::WorkflowReportT> read_workflow_report(json::Value object,
                                                              schema::ReportStatus status) {
  const bool is_suspend = status == schema::ReportStatus::suspend;
  const auto checkpoints = object["checkpoints"], cursor = object["cursor"], until = object["until"],
             signals = object["signals"], failed_step = object["failed_step"];
  if (!is_suspend && (until || signals))
    (until ? until : signals).throw_invalid_value("needs the status \"suspend\"");
  if (!is_suspend && !checkpoints && !cursor && !failed_step) return nullptr;

  auto report = std::make_unique<schema::WorkflowReportT>();
  if (checkpoints) {
    for (const auto checkpoint : checkpoints.get_items(limits::report_checkpoints_max))
      report->checkpoints.push_back(std::make_unique<schema::WorkflowEntryT>(read_checkpoint(checkpoint)));
  }
  if (cursor || is_suspend) report->cursor = cursor.get_integer(0, UINT32_MAX);
  if (until) report->until = until.get_integer(1, timestamp_max);
  if (signals) {
    for (const auto name : signals.get_items(limits::awaited_signals_max))
      report->signals.emplace_back(name.get_nonempty_string());
  }
  if (failed_step) report->failed_step = failed_step.get_nonempty_string();
  return report;
}

}  // namespace waybill::api
