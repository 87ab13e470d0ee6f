// Request builders for tests that call a node without HTTP.
#pragma once

#include "actors/requests.hpp"
#include "events/commit/ids.hpp"
#include "events/entity/entity.hpp"
#include "tests/support/spec.hpp"

namespace waybill::test {

template <class Object>
std::unique_ptr<Object> to_unique_ptr(Object object) {
  return std::make_unique<Object>(std::move(object));
}

/// Adds a document if `spec` is a delivery.
inline schema::SubmissionT make_submission(schema::TaskSpecT spec, std::string input = {}) {
  const bool is_delivery = !spec.partner.empty();
  if (is_delivery && !spec.document) spec.document = to_unique_ptr(schema::DocumentT{});
  schema::SubmissionT submission;
  submission.spec = to_unique_ptr(std::move(spec));
  submission.input = std::move(input);
  submission.content = is_delivery ? "ISA*00" : "";
  submission.has_content = is_delivery;
  return submission;
}

inline schema::SubmitT make_submit(schema::SubmissionT submission) {
  schema::SubmitT submit;
  submit.describe = true;
  submit.tasks.push_back(to_unique_ptr(std::move(submission)));
  return submit;
}

inline schema::ActT make_act(schema::Action action, TaskId task, bool force = false) {
  schema::ActT act;
  act.action = action;
  act.tasks = {task};
  act.force = force;
  return act;
}

inline schema::ReportT make_report(TaskId task, std::uint64_t token, schema::ReportStatus status) {
  schema::ReportT report;
  report.task = task;
  report.token = token;
  report.status = status;
  return report;
}

inline schema::ReportsT make_reports(schema::ReportT report) {
  schema::ReportsT reports;
  reports.reports.push_back(to_unique_ptr(std::move(report)));
  return reports;
}

inline schema::ScheduleT make_repeat_schedule(Millis interval, schema::TaskSpecT spec) {
  schema::ScheduleT schedule;
  schedule.type = schema::ScheduleType::repeat;
  schedule.interval_ms = interval;
  schedule.task = to_unique_ptr(make_submission(std::move(spec)));
  return schedule;
}

inline schema::ChangeEntityT make_entity_change(ChangeType verb, EntityType subject, std::string name) {
  schema::ChangeEntityT change;
  change.verb = verb;
  change.entity = to_unique_ptr(Entity{});
  change.entity->subject = subject;
  change.entity->name = std::move(name);
  return change;
}

/// Adds a url if `partner` has none.
inline schema::ChangeEntityT make_put(std::string name, schema::PartnerT partner) {
  if (partner.url.empty()) partner.url = "http://partner.invalid";
  schema::ChangeEntityT change = make_entity_change(ChangeType::put, EntityType::partner, std::move(name));
  change.entity->partner = to_unique_ptr(std::move(partner));
  return change;
}

inline schema::ChangeEntityT make_put(std::string name, schema::ScheduleT schedule) {
  schema::ChangeEntityT change = make_entity_change(ChangeType::put, EntityType::schedule, std::move(name));
  change.entity->schedule = to_unique_ptr(std::move(schedule));
  return change;
}

}  // namespace waybill::test
