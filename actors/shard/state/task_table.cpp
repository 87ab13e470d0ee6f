#include "actors/shard/state/task_table.hpp"

#include <absl/container/inlined_vector.h>
#include <spdlog/spdlog.h>

#include "actors/runtime/prefetch.hpp"
#include "events/support/assert.hpp"

namespace waybill {

ActiveTask& TaskTable::spawn(TaskId id, Task task) {
  mark_idle(id);
  return *(active_[id] = std::make_unique<ActiveTask>(runner_.acquire_actor(), std::move(task)));
}

ActiveTask* TaskTable::activate(TaskId id) {
  if (const auto active = active_.find(id); active != active_.end()) return active->second.get();
  std::optional<Task> task = find_task(id);
  return task ? &spawn(id, std::move(*task)) : nullptr;
}

ActiveTask* TaskTable::activate_in_domain(std::string_view domain, TaskId id) {
  ActiveTask* task = activate(id);
  return task && (domain.empty() || task->task().domain() == domain) ? task : nullptr;
}

ActiveTask& TaskTable::activate_existing(TaskId id) {
  ActiveTask* task = activate(id);
  WAYBILL_ASSERT(task, "an index names a task that does not exist");
  return *task;
}

void TaskTable::prefetch_tasks(std::span<const TaskId> ids) const {
  absl::InlinedVector<const ActiveTask*, 32> tasks;
  for (const TaskId id : ids) {
    const auto active = active_.find(id);
    if (active != active_.end()) prefetch_bytes(tasks.emplace_back(active->second.get()), sizeof(ActiveTask));
  }
  absl::InlinedVector<const TaskActor*, 32> actors;
  for (const ActiveTask* task : tasks) {
    prefetch_bytes(task->task_.created.data(), task->task_.created.size());
    actors.push_back(&task->actor_);
  }
  TaskActorRunner::prefetch_actors(actors);
}

Rejection TaskTable::send_command(ActiveTask& task, Command&& command, CommandContext&& context) {
  const Position position = log_.end();
  message::Decision decision = runner_.request(
      task.actor_, {task.get_unsent_task(), std::move(command), std::move(context), position});
  if (decision.event.empty()) return decision.rejection;

  const Frame frame = log_.append_bytes(FrameKind::event, decision.event, task.state().last);
  WAYBILL_ASSERT(frame.position == position, "a commit was sealed between a decision and its event");
  task.task_.state = decision.state;
  if (decision.state.seq == 1) task.task_.created = std::move(decision.event);
  return decision.rejection;
}

void TaskTable::append_log_chunk(ActiveTask& task, const schema::LogChunkT& chunk) {
  const Position position = log_.append(FrameKind::log_chunk, chunk, task.state().last_log_chunk).position;
  task.task_.state =
      runner_.request(task.actor_, message::LogChunkStored{task.get_unsent_task(), position}).state;
}

std::optional<Task> TaskTable::find_task(TaskId id) const {
  if (const auto active = active_.find(id); active != active_.end()) return active->second->task();
  const auto handle = handles_.find(id);
  if (handle != handles_.end() && handle->second.created && !handle->second.state) {
    Task task{.created = std::string(log_.read_frame(shard_, handle->second.created).body)};
    apply(task.state, task.creation(), handle->second.created);
    return task;
  }
  const std::optional<TaskState> state = find_state(id);
  return state ? std::optional(read_task(log_, *state)) : std::nullopt;
}

std::optional<TaskState> TaskTable::find_state(TaskId id) const {
  if (const auto active = active_.find(id); active != active_.end()) return active->second->state();
  const auto handle = handles_.find(id);
  if (handle == handles_.end()) {
    const auto stored = get_task_shard(id) == shard_ ? state_store_.find_task(id) : std::nullopt;
    return stored ? std::optional(check_not_fenced(*stored)) : std::nullopt;
  }
  if (!handle->second.created) return std::nullopt;
  return handle->second.state ? *handle->second.state : find_task(id)->state;
}

const TaskState& TaskTable::check_not_fenced(const TaskState& state) const {
  // The state store can apply a new owner's commits first. Their positions would point into this shard's
  // unstored ones.
  if (get_commit_number(std::max(state.last, state.last_log_chunk)) > log_.last_stored()) throw FencedError();
  return state;
}

void TaskTable::remove(TaskId id) {
  active_.erase(id);
  handles_[id] = {};
  ended_.emplace_back(log_.number(), id);
}

void TaskTable::store_handle(const TaskState& state) {
  Handle& handle = handles_.try_emplace(handles_.end(), state.id)->second;
  handle.created = state.created;
  if (state.seq > 1) handle.state = std::make_unique<TaskState>(state);
}

void TaskTable::passivate_idle_tasks() {
  for (const TaskId id : idle_candidates_) {
    const auto active = active_.find(id);
    if (active == active_.end() || active->second->state().attempt_seq) continue;
    const TaskState& state = active->second->state();
    store_handle(state);
    if (is_final(state.status)) ended_.emplace_back(get_commit_number(state.last), id);
    runner_.release_actor(std::move(active->second->actor_));
    active_.erase(active);
  }
  idle_candidates_.clear();
}

void TaskTable::evict_applied(CommitNumber applied) {
  for (; !ended_.empty() && ended_.front().first <= applied; ended_.pop_front()) {
    const auto handle = handles_.find(ended_.front().second);
    if (handle == handles_.end()) continue;
    // It may have been restarted or removed since.
    const TaskState* state = handle->second.state.get();
    const bool is_applied = state ? is_final(state->status) && get_commit_number(state->last) <= applied
                                  : !state_store_.find_task(handle->first);
    if (is_applied) handles_.erase(handle);
  }
}

void skip_if_corrupt(TaskId task, absl::FunctionRef<void()> function) {
  try {
    function();
  } catch (const CorruptionError& error) {
    spdlog::error("task {} is skipped: {}", format_id(task), error.what());
  }
}

}  // namespace waybill
