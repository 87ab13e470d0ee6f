// Lets a shard's schedules append changes and create tasks.
#pragma once

#include "actors/shard/admission/task_creator.hpp"
#include "actors/shard/schedules/schedule_host.hpp"

namespace waybill {

class ScheduleAdapter final : public ScheduleHost {
 public:
  ScheduleAdapter(CommitLog& log, const TaskLookup& tasks, const TaskCreator& creator, AlertDigests& alerts,
                  const RunGuard& guard_run)
      : log_(log), tasks_(tasks), creator_(creator), alerts_(alerts), guard_run_(guard_run) {}

  void begin_step() override {
    end_step();
    step_.emplace(log_);
  }
  /// Follows each call to the schedules.
  void end_step() { step_.reset(); }

  void record(const EntityChange& change) override {
    log_.append(FrameKind::change, change);
    if (change.verb != ChangeType::suspend) return;
    alerts_.raise_alert(
        change.entity->domain, alert_type::schedule_suspended,
        {.subject = EntityType::schedule, .name = change.entity->name, .reason = change.reason});
  }

  void check(const std::string& domain, const schema::SubmissionT& task) override {
    schema::SubmissionT copy = task;
    creator_.make_validator(domain).validate(copy);
  }

  TaskId create(const std::string& domain, const std::string& by, schema::SubmissionT task) override {
    if (guard_run_) guard_run_(domain, by, task);
    SubmissionValidator validator = creator_.make_validator(domain);
    validator.validate(task);
    return creator_.create_task(validator, domain, task, by);
  }

  bool is_unfinished(TaskId id) override {
    const std::optional<TaskState> task = id ? tasks_.follow_successors(id) : std::nullopt;
    return task && !is_final(task->status);
  }

 private:
  CommitLog& log_;
  const TaskLookup& tasks_;
  const TaskCreator& creator_;
  AlertDigests& alerts_;
  const RunGuard& guard_run_;
  std::optional<CommitLog::Step> step_;
};

}  // namespace waybill
