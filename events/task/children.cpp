#include "events/task/children.hpp"

#include <fmt/format.h>

#include "events/task/kinds.hpp"

namespace waybill {
namespace {

/// The position of the latest restart of the task's own work, or 0 if it has had one run.
Position find_start_of_run(FrameSource& frames, const TaskState& task) {
  for (Position position = task.was_restarted ? task.last : 0; position;) {
    const Frame frame = frames.read_frame(get_task_shard(task.id), position);
    const auto& event = get_root<schema::Event>(frame.body);
    if (event.type() == EventType::Restarted && !event.keeps_result()) return position;
    position = frame.previous;
  }
  return 0;
}

}  // namespace

command::Join decide_join(const TaskLookup& tasks, const TaskIndexLookup& index, const TaskState& parent) {
  command::Join join;
  const Position start_of_run = find_start_of_run(tasks.frames(), parent);
  for (const TaskId id : index.list_children(parent.id)) {
    const std::optional<TaskState> child = tasks.find_state(id);
    if (!child || !has_failed(*child) || get_end_position(tasks.frames(), *child) <= start_of_run) continue;
    if (read_event(tasks.frames(), id, child->created).spec()->awaited()) continue;
    join.failure = fmt::format("its child {} is {}", format_id(id), get_status_name(child->status));
    join.failed_by = id;
    break;
  }
  const schema::Event& result = read_event(tasks.frames(), parent.id, parent.outcome);
  join.output_at = result.output_at();
  join.transport_time_ms = result.transport_time_ms();
  return join;
}

Timestamp get_long_running_time(FrameSource& frames, const TaskState& parent) {
  // An agent has no attempt. It starts with its Delegated.
  const Position start = parent.attempted ? parent.attempted : parent.outcome;
  return add_saturating(read_event(frames, parent.id, start).at(), long_running_after_ms);
}

command::Signal make_child_signal(const TaskLookup& tasks, const Task& child) {
  // The parent knows a successor by the id of the task that it submitted.
  TaskId submitted = child.state.id;
  for (std::optional<Task> task = child; task && task->spec().resubmitted_from();
       task = tasks.find_task(submitted))
    submitted = parse_stored_id(task->spec().resubmitted_from());
  return {.child = submitted,
          .child_event_at = get_end_position(tasks.frames(), child.state),
          .is_awaited = true};
}

bool is_compensating(const TaskLookup& tasks, const Task& task) {
  const std::optional<Task> parent = task.spec().compensates() ? tasks.find_parent(task) : std::nullopt;
  return parent && parent->state.run_state != RunState::INTERRUPTED;
}

bool has_interrupted_ancestor(const TaskLookup& tasks, const Task& task) {
  if (is_compensating(tasks, task)) return false;
  const std::optional<Task> parent = task.state.was_restarted ? std::nullopt : tasks.find_parent(task);
  return parent && (parent->state.interrupt_requested || has_interrupted_ancestor(tasks, *parent));
}

}  // namespace waybill
