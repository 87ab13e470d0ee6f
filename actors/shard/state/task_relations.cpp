#include "actors/shard/state/task_relations.hpp"

#include <absl/hash/hash.h>

#include "events/support/limits.hpp"
#include "events/task/dependencies.hpp"

namespace waybill {
namespace {

/// For a shorter `after`, a DependencyList uses more memory than it can save.
constexpr std::size_t dependency_list_size_min = 8;

}  // namespace

void TaskRelations::add_task(TaskId task, const TaskConstraints& constraints, bool holds_key) {
  const WaitNode& node = constraints.node;
  if (node.key_sequence) mediator_.enter(task, node.key_sequence, node.mediation_sequence, holds_key);
  if (!constraints.is_related) return;
  graph_.add_task(task, node);
  if (node.parent) add_referenced_task(node.parent);
  if (constraints.after.empty() && !node.is_step) return;
  TaskId list = find_shareable_list(constraints);
  if (!list && constraints.after.size() >= dependency_list_size_min) list = create_list(constraints);
  Dependent& dependent = dependents_[task] = {
      .agent = node.is_step ? node.parent : 0, .mediation_sequence = node.mediation_sequence, .list = list};
  if (list) {
    ++lists_.at(list).member_count;
    graph_.add_dependency(task, list);
  } else {
    for (const TaskId dependency : constraints.after) add_dependency(task, dependent, dependency);
  }
}

TaskId TaskRelations::find_shareable_list(const TaskConstraints& constraints) {
  if (constraints.after.size() < dependency_list_size_min) return 0;
  const auto found = shareable_lists_.find(absl::HashOf(constraints.after));
  if (found == shareable_lists_.end()) return 0;
  DependencyList& list = lists_.at(found->second);
  if (list.after != constraints.after) return 0;
  const Dependent& dependent = dependents_.at(found->second);
  if (!list.last_restart) {
    std::uint64_t last_restart = 0;
    for (const TaskId dependency : dependent.referenced) {
      const std::optional<TaskState> state = tasks_.find_state(dependency);
      if (state && state->was_restarted) last_restart = std::max(last_restart, state->mediation_sequence);
    }
    list.last_restart = last_restart;
  }
  // A task that is older than a dependency's restart sees the outcome before that restart.
  return std::min(dependent.mediation_sequence, constraints.node.mediation_sequence) >= *list.last_restart
             ? found->second
             : 0;
}

TaskId TaskRelations::create_list(const TaskConstraints& constraints) {
  const TaskId id = next_list_id_++;
  graph_.add_task(id, {});
  Dependent& dependent = dependents_[id] = {.mediation_sequence = constraints.node.mediation_sequence};
  for (const TaskId dependency : constraints.after) add_dependency(id, dependent, dependency);
  lists_[id].after = constraints.after;
  return shareable_lists_[absl::HashOf(constraints.after)] = id;
}

void TaskRelations::prepare_restart(TaskId task) {
  if (reference_counts_.contains(task)) shareable_lists_.clear();
}

void TaskRelations::add_referenced_task(TaskId id) {
  if (graph_.contains(id)) return;
  const std::optional<Task> task = tasks_.find_task(id);
  if (task && !is_final(task->state.status)) graph_.add_task(id, make_constraints(*task, true).node);
}

void TaskRelations::add_dependency(TaskId task, Dependent& dependent, TaskId dependency) {
  while (dependency) {
    dependent.referenced.push_back(dependency);
    ++reference_counts_[dependency];
    const DependencyStatus status = get_dependency_status(tasks_, dependency, dependent.mediation_sequence);
    if (status.kind == DependencyStatus::Kind::failed) dependent.failed = dependency;
    if (status.kind == DependencyStatus::Kind::pending) {
      add_referenced_task(dependency);
      dependent.pending_count += graph_.add_dependency(task, dependency);
    }
    dependency = status.successor;
  }
}

void TaskRelations::add_planned_task(TaskId task, const TaskConstraints& constraints) {
  graph_.add_task(task, constraints.node);
  if (const TaskId parent = constraints.node.parent; parent && parent < first_planned_id)
    add_referenced_task(parent);
  if (const TaskId list = find_shareable_list(constraints)) {
    graph_.add_dependency(task, list);
    return;
  }
  for (TaskId dependency : constraints.after) {
    if (dependency < first_planned_id && !graph_.contains(dependency)) {
      const std::optional<TaskState> current = tasks_.follow_successors(dependency);
      if (!current || is_final(current->status)) continue;
      dependency = current->id;
      add_referenced_task(dependency);
    }
    graph_.add_dependency(task, dependency);
  }
}

void TaskRelations::set_ordered(const QueueKey& partner, bool is_ordered) {
  graph_.set_ordered(make_sequence_id(partner.domain, partner.partner), is_ordered);
}

std::string TaskRelations::describe_cycle_after_reordering(const QueueKey& partner, bool is_ordered) {
  std::size_t budget = limits::cycle_search_steps_max;
  set_ordered(partner, is_ordered);
  const CycleSearchResult result =
      graph_.find_cycle_at_partner(make_sequence_id(partner.domain, partner.partner), budget);
  set_ordered(partner, !is_ordered);
  return describe_cycle(result, 0);
}

TaskRelations::Readiness TaskRelations::check_dependencies(TaskId task) {
  const auto found = dependents_.find(task);
  if (found == dependents_.end()) return Readiness::ready;
  Dependent& dependent = found->second;
  if (dependent.list) {
    const Dependent& list = dependents_.at(dependent.list);
    dependent.failed = list.failed;
    dependent.pending_count = list.pending_count;
  }
  if (const auto agent = dependent.agent ? tasks_.find_state(dependent.agent) : std::nullopt) {
    if (is_waiting(agent->status)) return Readiness::blocked;
    if (agent->run_state == RunState::NOT_STARTED) dependent.failed = dependent.agent;
  }
  if (dependent.failed) return Readiness::dependency_failed;
  return dependent.pending_count ? Readiness::blocked : Readiness::ready;
}

TaskRelations::Readiness TaskRelations::try_unblock(TaskId task) {
  const Readiness readiness = check_dependencies(task);
  return readiness == Readiness::ready && !mediator_.try_acquire(task) ? Readiness::blocked : readiness;
}

std::optional<TaskId> TaskRelations::find_blocking_key_holder(TaskId task) {
  const std::optional<TaskId> holder = mediator_.find_holder_for(task);
  return holder && check_dependencies(task) == Readiness::ready ? holder : std::nullopt;
}

void TaskRelations::remove_ended_task(const Task& task, TaskId successor) {
  const TaskId id = task.state.id;
  graph_.remove_task(id);
  if (task.state.has_constraints) release_constraints(task);
  while (const TaskId waiter = graph_.pop_dependent(id)) {
    Dependent& dependent = dependents_.at(waiter);
    --dependent.pending_count;
    const bool had_failed = dependent.failed;
    if (successor) {
      add_dependency(waiter, dependent, successor);
    } else if (task.state.status != Status::DONE) {
      dependent.failed = id;
    }
    if (!dependent.failed && dependent.pending_count) continue;
    if (waiter < first_dependency_list_id) {
      reevaluations_.push(waiter);
    } else if (!had_failed) {
      for (const TaskId member : graph_.list_dependents(waiter)) reevaluations_.push(member);
    }
  }
}

void TaskRelations::release_constraints(const Task& task) {
  const TaskId id = task.state.id;
  if (const std::string_view key = to_view(task.spec().mediation_key()); !key.empty()) {
    const SequenceId sequence = make_sequence_id(task.domain(), to_view(task.spec().partner()), key);
    if (const TaskId next = mediator_.leave(id, sequence)) reevaluations_.push(next);
  }
  const TaskId parent = parse_stored_id(task.spec().parent());
  if (parent && !graph_.has_children(parent)) reevaluations_.push(parent);
  remove_dependent(id);
}

void TaskRelations::remove_dependent(TaskId id) {
  const auto dependent = dependents_.extract(id);
  if (!dependent) return;
  for (const TaskId dependency : dependent.mapped().referenced) {
    if (--reference_counts_.at(dependency) == 0) reference_counts_.erase(dependency);
  }
  const TaskId list = dependent.mapped().list;
  if (!list || --lists_.at(list).member_count) return;
  const auto shareable = shareable_lists_.find(absl::HashOf(lists_.extract(list).mapped().after));
  if (shareable != shareable_lists_.end() && shareable->second == list) shareable_lists_.erase(shareable);
  graph_.remove_task(list);
  remove_dependent(list);
}

}  // namespace waybill
