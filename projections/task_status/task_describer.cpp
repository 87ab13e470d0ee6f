#include "projections/task_status/task_describer.hpp"

#include <algorithm>

#include "events/task/detail.hpp"
#include "events/task/task.hpp"

namespace waybill {
namespace {

TaskFilter restrict_to_unfinished(TaskFilter filter) {
  std::ranges::remove_copy_if(schema::EnumValuesStatus(), std::back_inserter(filter.statuses), is_final);
  return filter;
}

}  // namespace

schema::TaskDetailT TaskDescriber::describe(const TaskState& task, std::size_t value_bytes_max) {
  schema::TaskDetailT detail = describe_task(reader_.frames(), task, value_bytes_max);
  describe_waits(*this, task, system_clock().now(), detail);
  return detail;
}

std::optional<TaskState> TaskDescriber::find_current_task(TaskId id) {
  std::optional<TaskState> task = reader_.find_task(id);
  while (task && task->run_state == RunState::RESUBMITTED)
    task = reader_.find_task(find_successor(reader_.frames(), *task));
  return task;
}

std::vector<TaskId> TaskDescriber::list_unfinished_children(TaskId parent, std::size_t limit) {
  return reader_.list_ids_after(restrict_to_unfinished({.parent = parent}), 0, limit);
}

TaskId TaskDescriber::find_first_at_ordered_partner(const std::string& domain, const std::string& partner) {
  const auto [first, is_new] = first_by_partner_.try_emplace({domain, partner});
  if (!is_new) return first->second;
  const Entity* entity = find_partner(domain, partner);
  if (!entity || !entity->partner->ordered) return 0;

  // The first is the oldest task, unless a successor has inherited an earlier position.
  std::vector<TaskId> candidates = reader_.list_ids_after(
      restrict_to_unfinished({.domains = std::vector{domain}, .partner = partner}), 0, 1);
  if (const TaskId successor = reader_.find_first_in_sequence(make_sequence_id(domain, partner)))
    candidates.push_back(successor);
  if (candidates.empty()) return 0;
  return first->second =
             std::ranges::min(candidates, {}, [&](TaskId id) { return reader_.find_task(id).value().order; });
}

const Entity* TaskDescriber::find_entity(EntityType type, const std::string& domain,
                                         const std::string& name) {
  const auto [entity, is_new] = entities_.try_emplace({type, {domain, name}});
  if (is_new) entity->second = reader_.file().find_entity(type, domain, name);
  return entity->second ? &*entity->second : nullptr;
}

}  // namespace waybill
