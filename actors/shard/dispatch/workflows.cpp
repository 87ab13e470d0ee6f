#include "actors/shard/dispatch/workflows.hpp"

#include <ranges>

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "events/support/json/names.hpp"
#include "events/task/kinds.hpp"

namespace waybill {
namespace {

/// This many events fit in a CommitLog::Step, whatever the lengths of their names.
constexpr std::size_t atomic_checkpoints_max = 500;

}  // namespace

Reply Workflows::handle_signal(const Request& request, const schema::SignalT& signal) const {
  ActiveTask* task = tasks.activate_in_domain(request.domain, signal.task);
  if (!task) throw make_not_found("there is no task " + format_id(signal.task));
  const TaskState& state = task->state();
  const absl::Cleanup release = [&] { histories.release_history(state); };
  const WorkflowHistory& history = histories.get_history(state);
  Reply reply;
  reply.seq = history.find_signal(signal.entry->idempotency_key);
  if (reply.seq) return reply;
  if (const Rejection rejection = check_signal(task->task()); rejection != Rejection::none)
    throw make_rejection_error(rejection, task->task());
  history.check_signal_limits(*signal.entry);

  const bool is_awaited =
      state.is_suspended && std::ranges::contains(read_suspension(log, state).signals, signal.entry->name);
  lifecycle.execute(
      *task, command::Signal{.entry_at = log.append_payload(pack(*signal.entry)), .is_awaited = is_awaited},
      request.by);
  reply.seq = state.seq;
  reply.created = true;
  return reply;
}

void Workflows::store_checkpoints(ActiveTask& task, const schema::WorkflowReportT& report,
                                  std::string_view by) const {
  if (!task.state().is_workflow) {
    throw RequestError(ErrorKind::conflict, "not_a_workflow",
                       fmt::format("the claim of this attempt did not list the service {} in workflows",
                                   to_view(task.spec().service())));
  }
  if (report.checkpoints.empty()) return;
  // The payloads may take several commits. The events come last, so that a crash keeps all of them or none.
  thread_local flatbuffers::FlatBufferBuilder builder;
  absl::InlinedVector<std::pair<const WorkflowEntry*, Position>, 4> payloads;
  for (const WorkflowEntry* checkpoint :
       histories.get_history(task.state()).select_new_checkpoints(report.checkpoints))
    payloads.emplace_back(checkpoint, log.append_payload(pack(builder, *checkpoint)));
  for (const auto group : payloads | std::views::chunk(atomic_checkpoints_max)) {
    const CommitLog::Step step(log);
    for (const auto& [checkpoint, payload] : group) {
      if (lifecycle.execute(task, command::Checkpoint{payload}, by) == Rejection::none)
        histories.add_checkpoint(task.state(), *checkpoint);
    }
  }
}

bool Workflows::can_suspend(const TaskState& task, const schema::WorkflowReportT& report) const {
  if (report.until && report.until <= time.now) return false;
  return !read_new_entries(task, report.cursor.value_or(0), /*bytes_max=*/0).has_more;
}

void Workflows::complete_outcome(const TaskState& task, const schema::WorkflowReportT& report,
                                 command::CompleteAttempt& outcome) const {
  if (outcome.result == schema::ReportStatus::suspend) {
    outcome.resume_at = report.until;
    schema::SuspensionT suspension;
    suspension.signals = report.signals;
    if (!report.signals.empty()) outcome.suspension_at = log.append_payload(pack(suspension));
  } else if (!report.failed_step.empty()) {
    const WorkflowHistory::Step* step = histories.get_history(task).find_step(report.failed_step);
    outcome.failed_step_seq = step ? step->result_seq : 0;
  }
}

schema::WorkflowPageT Workflows::read_new_entries(const TaskState& task, std::uint32_t cursor,
                                                  std::size_t bytes_max) const {
  schema::WorkflowPageT page = histories.get_history(task).read_page(
      log, {.after = cursor, .attempt_seq = task.attempt_seq, .bytes_max = bytes_max});
  page.now = time.now;
  return page;
}

bool Workflows::has_signaled_parent(const Task& child) const {
  const std::optional<TaskState> parent = tasks.find_state(parse_stored_id(child.spec().parent()));
  if (!parent) return false;
  const absl::Cleanup release = [&] { histories.release_history(*parent); };
  return histories.get_history(*parent).has_child(child.state.id);
}

void Workflows::repeat_child_signal(TaskId child) const {
  const std::optional<TaskState> current = tasks.follow_successors(child);
  if (current && is_final(current->status)) lifecycle.signal_parent(read_task(log, *current));
}

std::uint32_t Workflows::get_step_seq(const TaskState& task, std::string_view name) const {
  const absl::Cleanup release = [&] { histories.release_history(task); };
  if (const WorkflowHistory::Step* step = histories.get_history(task).find_step(name)) return step->first_seq;
  throw RequestError(
      ErrorKind::conflict, "unknown_step",
      fmt::format("task {0} has no step \"{1}\"; GET /v1/tasks/{0}/checkpoints lists its steps",
                  format_id(task.id), make_excerpt(name)));
}

}  // namespace waybill
