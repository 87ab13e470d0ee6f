// Simulates one node's delivery and command executors.
#pragma once

#include <set>

#include "actors/executors/executor.hpp"
#include "tests/simulation/effect_audit.hpp"
#include "tests/support/node_requests.hpp"

namespace waybill::simulation {

/// The duration and result of an attempt that is not stopped.
struct AttemptPlan {
  Millis duration = 0;
  schema::ReportStatus result = schema::ReportStatus::success;
  bool handles_interrupts = true;
  bool reports_progress = false;
};

/// The message is the token, so that the journal shows which attempt's report was accepted.
inline schema::ReportT make_signed_report(TaskId task, std::uint64_t token, schema::ReportStatus status) {
  schema::ReportT report = test::make_report(task, token, status);
  report.message = format_id(token);
  if (status == schema::ReportStatus::success) report.output = std::to_string(token);
  return report;
}

inline schema::ReportT make_progress_report(TaskId task, std::uint64_t token) {
  schema::ReportT report = make_signed_report(task, token, schema::ReportStatus::progress);
  report.progress = std::make_unique<schema::ProgressT>();
  report.log = "half way\n";
  return report;
}

class SimulatedExecutor final : public Executor {
 public:
  SimulatedExecutor(World& world, EffectAudit& audit, const std::function<AttemptPlan()>& next_plan,
                    const bool& is_crashed)
      : world_(world), audit_(audit), next_plan_(next_plan), is_crashed_(is_crashed) {}

  void set_report_sink(ReportSink sink) override { sink_ = std::move(sink); }

  void start(std::vector<Assignment> assignments) override {
    for (const Assignment& assignment : assignments) {
      audit_.check_start(assignment.attempt);
      const Key key(assignment.attempt.task, assignment.attempt.token);
      const AttemptPlan plan = running_[key] = next_plan_();
      if (assignment.partner) deliveries_.insert(key);
      if (plan.reports_progress) sink_({make_progress_report(key.first, key.second)});
      schedule_end(plan.duration, key, plan.result);
    }
  }

  void stop(TaskId task, std::uint64_t token, StopReason reason) override {
    const auto found = running_.find({task, token});
    if (found == running_.end()) return;
    if (reason == StopReason::abandon) return schedule_end(0, found->first, schema::ReportStatus::aborted);
    if (found->second.handles_interrupts)
      schedule_end(world_.random_latency(), found->first, schema::ReportStatus::interrupted);
  }

 private:
  using Key = std::pair<TaskId, std::uint64_t>;

  void schedule_end(Millis delay, Key key, schema::ReportStatus result) {
    const auto end = [=, this] {
      if (!running_.erase(key)) return;
      schema::ReportT report = make_signed_report(key.first, key.second, result);
      if (deliveries_.erase(key) && result == schema::ReportStatus::fail)
        report.cause = pick_failure_cause(key.second);
      if (report.cause == schema::FailureCause::throttled) report.retry_after_ms = 300;
      sink_({std::move(report)});
    };
    world_.schedule_timer(delay, end, &is_crashed_);
  }

  World& world_;
  EffectAudit& audit_;
  const std::function<AttemptPlan()>& next_plan_;
  const bool& is_crashed_;
  ReportSink sink_;
  std::map<Key, AttemptPlan> running_;
  std::set<Key> deliveries_;
};

}  // namespace waybill::simulation
