#include "events/task/dependencies.hpp"

#include <fmt/format.h>

namespace waybill {
namespace {

/// How the task had ended, if it was restarted after `mediation_sequence`.
std::optional<Status> find_status_before_restart(FrameSource& frames, const TaskState& task,
                                                 std::uint64_t mediation_sequence) {
  if (!task.was_restarted || task.mediation_sequence <= mediation_sequence) return std::nullopt;
  Position final_event = 0;
  for (Position position = task.last; position;) {
    const Frame frame = frames.read_frame(get_task_shard(task.id), position);
    if (const auto& event = get_root<schema::Event>(frame.body); event.type() == EventType::Restarted) {
      if (event.turn() <= mediation_sequence) break;
      final_event = frame.previous;
    }
    position = frame.previous;
  }
  return read_event(frames, task.id, final_event).status();
}

}  // namespace

DependencyStatus get_dependency_status(const TaskLookup& tasks, TaskId dependency,
                                       std::uint64_t mediation_sequence) {
  using enum DependencyStatus::Kind;
  const std::optional<TaskState> task = tasks.find_state(dependency);
  if (!task) return {failed};
  if (const auto status = find_status_before_restart(tasks.frames(), *task, mediation_sequence))
    return {status == Status::DONE ? met : failed};
  if (!is_final(task->status)) return {pending};
  if (const TaskId successor = find_successor(tasks.frames(), *task)) return {resubmitted, successor};
  return {task->status == Status::DONE ? met : failed};
}

command::FailUnstarted make_dependency_failure(const TaskLookup& tasks, TaskId cause) {
  const std::optional<TaskState> task = tasks.find_state(cause);
  const std::string status = !task               ? "was removed"
                             : has_failed(*task) ? fmt::format("is {}", get_status_name(task->status))
                                                 : "was not DONE when it last ended";
  return {fmt::format("it depends on task {}, which {}", format_id(cause), status), cause};
}

}  // namespace waybill
