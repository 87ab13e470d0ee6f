// A shard's tasks: actors while they are in use, small handles while they wait, and rows of the state store
// once they have ended.
#pragma once

#include <deque>
#include <memory>
#include <utility>

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "actors/shard/state/commit_log.hpp"
#include "actors/task/task_actor.hpp"
#include "events/task/lookup.hpp"

namespace waybill {

struct DispatchQueue;

/// A task that has an actor. Its address is stable until `TaskTable::passivate_idle_tasks`.
class ActiveTask {
 public:
  ActiveTask(TaskActor actor, Task task) : actor_(std::move(actor)), task_(std::move(task)) {}

  /// As of the actor's latest decision.
  const Task& task() const { return task_; }
  const TaskState& state() const { return task_.state; }
  const schema::TaskSpec& spec() const { return task_.spec(); }
  TaskId id() const { return task_.state.id; }

  /// Cached on first use.
  DispatchQueue* queue = nullptr;

 private:
  friend class TaskTable;
  message::AssignedTask get_unsent_task() {
    return std::exchange(is_assigned_, true) ? std::nullopt : std::optional(task_);
  }

  TaskActor actor_;
  Task task_;
  /// Whether the actor has received `task_`.
  bool is_assigned_ = false;
};

class TaskTable final : public TaskLookup {
 public:
  TaskTable(ShardId shard, StateStore& state_store, CommitLog& log, caf::actor_system& actors)
      : shard_(shard), state_store_(state_store), log_(log), runner_(actors) {}

  /// Adds an unfinished task from the state store.
  void load(const TaskState& state) { store_handle(check_not_fenced(state)); }
  /// Spawns an actor that awaits its Create.
  ActiveTask& spawn(TaskId id) { return spawn(id, {}); }
  /// Spawns the task's actor if it has none. Null if there is no such task.
  ActiveTask* activate(TaskId id);
  /// The same, but also null if the task is in another domain. An empty `domain` matches all.
  ActiveTask* activate_in_domain(std::string_view domain, TaskId id);
  /// For a task that must exist.
  ActiveTask& activate_existing(TaskId id);

  /// Loads those of the tasks that have an actor into the CPU cache.
  void prefetch_tasks(std::span<const TaskId> ids) const;

  /// Sends the command to the task's actor, and appends the event that it returns. Call it within a
  /// CommitLog::Step.
  Rejection send_command(ActiveTask& task, Command&& command, CommandContext&& context);
  void append_log_chunk(ActiveTask& task, const schema::LogChunkT& chunk);

  /// These two spawn no actor.
  std::optional<TaskState> find_state(TaskId id) const override;
  std::optional<Task> find_task(TaskId id) const override;
  FrameSource& frames() const override { return log_; }

  /// The next task in memory after `id`, or 0. It covers every waiting task once the idle ones are
  /// passivated.
  TaskId find_next_id(TaskId id) const {
    const auto next = handles_.upper_bound(id);
    return next == handles_.end() ? 0 : next->first;
  }

  /// Call it after appending the Removal.
  void remove(TaskId id);
  /// The task may no longer need its actor.
  void mark_idle(TaskId id) { idle_candidates_.push_back(id); }
  /// Releases the actors of tasks that have no attempt in progress.
  void passivate_idle_tasks();
  /// Evicts the ended tasks that the state store has, up to the commit `applied`.
  void evict_applied(CommitNumber applied);

 private:
  /// 16 bytes for a task that has only its Created, from which its state can be folded again.
  struct Handle {
    /// 0 if the task was removed.
    Position created = 0;
    std::unique_ptr<TaskState> state;
  };

  ActiveTask& spawn(TaskId id, Task task);
  /// Throws FencedError if the state store has `state` from a commit of another owner.
  const TaskState& check_not_fenced(const TaskState& state) const;
  void store_handle(const TaskState& state);

  ShardId shard_;
  StateStore& state_store_;
  CommitLog& log_;
  TaskActorRunner runner_;
  absl::flat_hash_map<TaskId, std::unique_ptr<ActiveTask>> active_;
  absl::btree_map<TaskId, Handle> handles_;
  std::vector<TaskId> idle_candidates_;
  std::deque<std::pair<CommitNumber, TaskId>> ended_;
};

/// Runs `function` for one task. If the task's frames are corrupt, logs that and returns, so that other tasks
/// continue.
void skip_if_corrupt(TaskId task, absl::FunctionRef<void()> function);

}  // namespace waybill
