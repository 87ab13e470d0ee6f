#include "tests/simulation/effect_audit.hpp"

#include "events/support/limits.hpp"
#include "events/task/detail.hpp"

namespace waybill::simulation {
namespace {

constexpr std::string_view not_in_journal = "was acknowledged but is not in the journal";

}  // namespace

EffectAudit::SendPoint EffectAudit::get_send_point() const {
  SendPoint point{.steady = world_.clock.steady()};
  for (const auto& commits : history_.commits) point.heads.push_back(commits.size());
  return point;
}

void EffectAudit::check_reply(const Request& request, const SendPoint& sent, const Reply& reply) {
  const schema::ActT* act = request.body.AsAct();
  if (reply.problem) {
    world_.trace("{} is rejected: {}", request.by, reply.problem->detail);
    if (reply.problem->kind < 500 || reply.problem->code == no_owner_code) journal_.forbid(request.by);
    if (!act || reply.problem->kind != 404) return;
    const TaskRecord* task = history_.find(act->tasks.at(0));
    world_.require(!task || task->removal_commit || !task->get_state_at(sent.get_head(task->state.id)),
                   "a stored task was not found");
    return;
  }

  const schema::ChangeEntityT* change = request.body.AsChangeEntity();
  if (reply.created || (act && reply.changed && !act->dry_run) ||
      (change && change->verb == ChangeType::hold)) {
    world_.require(journal_.has_written(request.by), "request {} {}", request.by, not_in_journal);
  }
  if (const schema::SubmitT* submit = request.body.AsSubmit()) {
    for (std::size_t i = 0; i < submit->tasks.size(); ++i)
      check_submitted(*submit->tasks[i], reply.ids.at(i));
  } else if (const schema::ReceiveT* receive = request.body.AsReceive()) {
    check_received(*receive->document, reply.ids.at(0));
  } else if (const schema::ReportsT* body = request.body.AsReports()) {
    for (std::size_t i = 0; i < body->reports.size(); ++i) {
      check_result(*body->reports[i], sent, *reply.results.at(i));
    }
  }
  for (const auto& attempt : reply.attempts) check_attempt(*attempt);
  if (reply.task && world_.failure.empty()) check_task_detail(*reply.task, sent);
}

void EffectAudit::check_submitted(const schema::SubmissionT& submission, TaskId id) {
  const TaskRecord* task = history_.find(id);
  world_.require(
      task && read_payload(history_, get_task_shard(id), task->creation().input_at()) == submission.input,
      "task {} {}", format_id(id), not_in_journal);
}

void EffectAudit::check_received(const schema::SubmissionT& document, TaskId id) {
  const TaskRecord* task = history_.find(id);
  world_.require(
      task && task->state.status == Status::DONE &&
          read_payload(history_, get_task_shard(id), task->creation().content_at()) == document.content,
      "inbound task {} {}", format_id(id), not_in_journal);
}

AttemptRecord* EffectAudit::check_attempt(const schema::AttemptT& attempt) {
  TaskRecord* task = history_.find(attempt.task);
  AttemptRecord* record = task ? task->find_attempt(attempt.token) : nullptr;
  if (!world_.require(record, "an attempt of {} {}", format_id(attempt.task), not_in_journal)) return nullptr;
  const ShardId shard = get_task_shard(attempt.task);
  world_.require(attempt.input == read_payload(history_, shard, task->creation().input_at()) &&
                     attempt.content == read_payload(history_, shard, task->creation().content_at()),
                 "an attempt of {} has a different payload than the task", task->name());
  return record;
}

void EffectAudit::check_start(const schema::AttemptT& attempt) {
  if (AttemptRecord* record = check_attempt(attempt)) {
    world_.require(!std::exchange(record->started, true), "an attempt of {} started twice",
                   format_id(attempt.task));
  }
}

void EffectAudit::check_result(const schema::ReportT& report, const SendPoint& sent,
                               const schema::ReportResultT& result) {
  TaskRecord& task = history_.tasks.at(report.task);
  AttemptRecord& attempt = *task.find_attempt(report.token);
  if (result.ok && report.workflow) {
    for (const auto& checkpoint : report.workflow->checkpoints)
      world_.require(
          task.checkpoints.contains({checkpoint->name, checkpoint->wait}) || task.state.was_restarted,
          "a checkpoint of {} {}", task.name(), not_in_journal);
  }
  if (!result.ok) {
    world_.require(attempt.end_commit && (attempt.report != report.status || task.removal_commit),
                   "a valid report for {} was rejected as stale", task.name());
  } else if (report.status == schema::ReportStatus::progress ||
             (report.status == schema::ReportStatus::suspend && !result.is_suspended)) {
    world_.require(!attempt.end_commit || attempt.end_commit > sent.get_head(report.task),
                   "a lease of {} was renewed after its attempt had ended", task.name());
    attempt.renewed_at = std::max(attempt.renewed_at, sent.steady);
  } else {
    world_.require(attempt.report == report.status, "a report on {} {}", task.name(), not_in_journal);
  }
}

void EffectAudit::check_task_detail(schema::TaskDetailT detail, const SendPoint& sent) {
  const TaskRecord& task = history_.tasks.at(detail.id);
  const TaskState* oldest = task.get_state_at(sent.get_head(detail.id));
  if (!oldest) oldest = task.versions.data();
  for (const TaskId blocker : detail.blocked_by)
    world_.require(history_.find(blocker) && blocker != detail.id, "{} has an invalid id in blocked_by",
                   task.name());
  // These fields depend on other tasks and on the queue, so this task's replay cannot reproduce them.
  detail.blocked_by.clear();
  detail.wait_reason.reset();
  detail.shares_document = false;
  const bool is_queued = !detail.queue.empty();
  const bool matches_replay = std::any_of(oldest, &task.versions.back() + 1, [&](const TaskState& version) {
    if (is_queued) detail.next_attempt_at = version.next_attempt_at;
    return version.updated_at == detail.updated_at && version.status == detail.status &&
           pack(describe_task(history_, version, limits::value_bytes_max)) == pack(detail);
  });
  world_.require(matches_replay, "the live state of {} differs from its replayed state", task.name());
}

void EffectAudit::check_ready(const NodeSettings& node, const std::vector<CommitNumber>& initial_heads) {
  for (const auto& [id, task] : history_.tasks) {
    if (!task.state.attempt_seq ||
        get_commit_number(task.state.attempted) > initial_heads[get_task_shard(id)])
      continue;
    const AttemptRecord& attempt = task.attempts.back();
    world_.require(!attempt.incarnation || attempt.node != node.name,
                   "node {} is ready before aborting its orphaned attempt of {}", node.name, task.name());
  }
}

}  // namespace waybill::simulation
