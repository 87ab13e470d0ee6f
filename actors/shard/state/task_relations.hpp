// Tracks how unfinished tasks wait for one another: by mediation key, by `after`, and as parent and child.
#pragma once

#include "actors/shard/state/mediator.hpp"
#include "actors/shard/state/reevaluation_queue.hpp"
#include "events/state_store/state_store.hpp"
#include "events/task/constraints.hpp"
#include "events/task/lookup.hpp"

namespace waybill {

class TaskRelations {
 public:
  enum class Readiness { ready, blocked, dependency_failed };

  TaskRelations(const TaskLookup& tasks, ReevaluationQueue& reevaluations)
      : tasks_(tasks), reevaluations_(reevaluations) {}
  TaskRelations(const TaskRelations&) = delete;

  /// For a task that is created, restarted or loaded. `holds_key` is for a loaded task that was unblocked
  /// before.
  void add_task(TaskId task, const TaskConstraints& constraints, bool holds_key = false);
  /// Call it before `task` is restarted, which changes what a new dependent of it waits for.
  void prepare_restart(TaskId task);
  /// Queues the tasks that waited for `task` for reevaluation.
  void remove_ended_task(const Task& task, TaskId successor);

  /// A task that is `ready` has acquired its mediation key.
  Readiness try_unblock(TaskId task);
  /// For a task that waits only for its mediation key: the holder, or 0 if the key is free and another task
  /// is first.
  std::optional<TaskId> find_blocking_key_holder(TaskId task);
  void preempt_key(TaskId task) { mediator_.preempt(task); }
  /// For a task with `dependency_failed`.
  TaskId get_failed_dependency(TaskId task) const { return dependents_.at(task).failed; }

  /// Whether an unfinished task names this one as its parent or in its `after`.
  bool is_referenced(TaskId task) const {
    return graph_.has_children(task) || reference_counts_.contains(task);
  }
  TaskId get_first_for_key(SequenceId key) const { return mediator_.get_first(key); }
  const WaitGraph& graph() const { return graph_; }

  /// Adds the waits of a task that is not added yet, so that they count in a search for cycles, until
  /// `remove_planned_task`.
  void add_planned_task(TaskId task, const TaskConstraints& constraints);
  void remove_planned_task(TaskId task) { graph_.remove_task(task); }
  void set_ordered(const QueueKey& partner, bool is_ordered);
  /// See `describe_cycle`. It changes nothing.
  std::string describe_cycle_after_reordering(const QueueKey& partner, bool is_ordered);

 private:
  struct Dependent {
    /// The agent, for one of its steps.
    TaskId agent = 0;
    std::uint64_t mediation_sequence = 0;
    std::size_t pending_count = 0;
    TaskId failed = 0;
    /// Its entries in `reference_counts_`.
    std::vector<TaskId> referenced;
    /// The DependencyList that waits on its behalf, or 0.
    TaskId list = 0;
  };
  /// A long `after`. It waits like a task, in `dependents_` and `graph_`, and its members wait for it. So n
  /// tasks with the same m dependencies cost n + m waits, and not n * m.
  struct DependencyList {
    std::vector<TaskId> after;
    std::size_t member_count = 0;
    /// The highest mediation sequence of a restarted dependency, or 0. Computed for the second member.
    std::optional<std::uint64_t> last_restart;
  };

  /// Adds an unfinished task to the graph, since another task names it.
  void add_referenced_task(TaskId task);
  void add_dependency(TaskId task, Dependent& dependent, TaskId dependency);
  /// Returns a list whose state is what a task with `constraints` would compute for itself, or 0.
  TaskId find_shareable_list(const TaskConstraints& constraints);
  TaskId create_list(const TaskConstraints& constraints);
  void remove_dependent(TaskId id);
  Readiness check_dependencies(TaskId task);
  void release_constraints(const Task& task);

  const TaskLookup& tasks_;
  ReevaluationQueue& reevaluations_;
  Mediator mediator_;
  absl::flat_hash_map<TaskId, Dependent> dependents_;
  WaitGraph graph_{[this](SequenceId key) { return mediator_.get_holder(key); }};
  absl::flat_hash_map<TaskId, std::size_t> reference_counts_;
  absl::flat_hash_map<TaskId, DependencyList> lists_;
  /// The lists that may accept more members, by the hash of their `after`.
  absl::flat_hash_map<std::size_t, TaskId> shareable_lists_;
  TaskId next_list_id_ = first_dependency_list_id;
};

}  // namespace waybill
