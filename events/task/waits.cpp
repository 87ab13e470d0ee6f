#include "events/task/waits.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/support/limits.hpp"

namespace waybill {
namespace {

using schema::WaitType;

/// The tasks that keep a waiting task from starting, by cause. None of them is the task itself.
struct StartBlockers {
  std::vector<TaskId> dependencies;
  TaskId agent = 0, first_for_key = 0, first_at_partner = 0;
};

StartBlockers find_start_blockers(WaitSource& source, const TaskState& task,
                                  const schema::TaskDetailT& detail) {
  const schema::TaskSpecT& spec = *detail.spec;
  const auto exclude_self = [&](TaskId id) { return id == task.id ? 0 : id; };
  StartBlockers blockers;
  if (task.run_state == RunState::MEDIATING) {
    for (const std::string& id : spec.after) {
      const std::optional<TaskState> dependency = source.find_current_task(parse_id(id).value_or(0));
      // If the dependency was restarted after this task's mediation sequence, its earlier outcome counts.
      const bool had_ended =
          dependency && dependency->was_restarted && dependency->mediation_sequence > task.mediation_sequence;
      if (dependency && !is_final(dependency->status) && !had_ended)
        blockers.dependencies.push_back(dependency->id);
    }
    const auto agent =
        spec.is_step ? source.find_current_task(parse_id(spec.parent).value_or(0)) : std::nullopt;
    if (agent && is_waiting(agent->status)) blockers.agent = agent->id;
    if (!spec.mediation_key.empty())
      blockers.first_for_key = exclude_self(
          source.find_first_for_key(make_sequence_id(detail.domain, spec.partner, spec.mediation_key)));
  }
  if (!spec.partner.empty())
    blockers.first_at_partner =
        exclude_self(source.find_first_at_ordered_partner(detail.domain, spec.partner));
  return blockers;
}

std::vector<TaskId> list_blocker_ids(const StartBlockers& blockers) {
  std::vector<TaskId> ids = blockers.dependencies;
  for (const TaskId id : {blockers.agent, blockers.first_for_key, blockers.first_at_partner}) {
    if (id) ids.push_back(id);
  }
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

/// A service is stored in another shard, so this lacks the reason for its hold.
std::optional<schema::WaitReasonT> find_hold_wait(WaitSource& source, const TaskState& task,
                                                  const schema::TaskDetailT& detail) {
  const schema::TaskSpecT& spec = *detail.spec;
  if (spec.partner.empty() && task.status == Status::HELD)
    return make_hold_wait(EntityType::service, spec.service, {});
  const Entity* partner = spec.partner.empty() ? nullptr : source.find_partner(detail.domain, spec.partner);
  if (!partner || !partner->runtime_state->held) return std::nullopt;
  return make_hold_wait(EntityType::partner, spec.partner, *partner->runtime_state);
}

/// `queue` is the task's delivery queue, or null.
schema::WaitReasonT find_start_wait(const TaskState& task, bool is_delivery, const StartBlockers& blockers,
                                    const Entity* queue, Timestamp now) {
  if (task.is_suspended) {
    return {.type = WaitType::suspension,
            .message = is_delivery
                           ? "it was sent, and the partner's MDN has not arrived"
                           : "the workflow is suspended until a signal, a timer or the end of a child",
            .until = task.next_attempt_at};
  }
  if (!blockers.dependencies.empty())
    return {.type = WaitType::dependencies, .message = "a task in its after list has not ended"};
  if (blockers.agent) return {.type = WaitType::dependencies, .message = "its agent has not started"};
  if (blockers.first_for_key)
    return {.type = WaitType::mediation_key, .message = "an earlier task has the same mediation_key"};
  if (task.next_attempt_at > now && !task.attempted) {
    return {.type = WaitType::not_before,
            .message = "its run_at or delay_ms has not passed",
            .until = task.next_attempt_at};
  }
  if (queue && std::max(task.created, task.attempted) >= queue->runtime_state->drain_from) {
    return {.type = WaitType::drain,
            .message = "queue " + queue->name + " has yet to be drained or claimed",
            .until = get_next_drain(*queue)};
  }
  if (task.next_attempt_at > now && !queue) {
    return {.type = WaitType::retry_wait,
            .message = "its last attempt failed, and the retry is not due",
            .until = task.next_attempt_at};
  }
  if (blockers.first_at_partner)
    return {.type = WaitType::order,
            .message = "its partner is ordered, and an earlier delivery has not ended"};
  return {.type = WaitType::backlog, .message = "it is ready to start"};
}

}  // namespace

void describe_waits(WaitSource& source, const TaskState& task, Timestamp now, schema::TaskDetailT& detail) {
  if (is_final(task.status) || task.attempt_seq) return;
  if (task.is_suspended || is_active(task.status))
    detail.blocked_by = source.list_unfinished_children(task.id, limits::after_max);
  if (is_active(task.status)) {
    detail.wait_reason = std::make_unique<schema::WaitReasonT>(
        schema::WaitReasonT{.type = WaitType::children, .message = "its children have not all ended"});
    return;
  }

  const StartBlockers blockers =
      task.is_suspended ? StartBlockers{} : find_start_blockers(source, task, detail);
  if (!task.is_suspended) detail.blocked_by = list_blocker_ids(blockers);
  const Entity* queue = detail.queue.empty() ? nullptr : source.find_queue(detail.domain, detail.queue);
  const std::optional<schema::WaitReasonT> hold = find_hold_wait(source, task, detail);
  detail.wait_reason = std::make_unique<schema::WaitReasonT>(
      hold ? *hold : find_start_wait(task, !detail.spec->partner.empty(), blockers, queue, now));
  if (!queue) return;
  // A drain ignores a retry wait, but not a requested start time.
  if (const Timestamp next_drain = get_next_drain(*queue)) {
    detail.next_attempt_at = task.attempted ? next_drain : std::max(next_drain, task.next_attempt_at);
  } else if (task.attempted && detail.worker == detail.node) {
    // A drain made that attempt, and only a request starts the next one.
    detail.next_attempt_at = 0;
  }
}

schema::WaitReasonT make_hold_wait(EntityType type, std::string_view name, const EntityState& state) {
  return {.type = WaitType::hold,
          .message = fmt::format("{} {} is held{}{}", EnumNameSubject(type), name,
                                 state.hold_reason.empty() ? "" : ": ", state.hold_reason),
          .until = state.hold_until};
}

schema::WaitReasonT make_no_worker_wait(std::string_view service) {
  return {.type = WaitType::no_worker, .message = fmt::format("service {} has no worker", service)};
}

std::optional<schema::WaitQueryT> make_wait_query(const schema::TaskDetailT& detail) {
  const schema::WaitReasonT* reason = detail.wait_reason.get();
  if (!reason || (reason->type != WaitType::hold && reason->type != WaitType::backlog)) return std::nullopt;
  const schema::TaskSpecT& spec = *detail.spec;
  // A partner's hold is exact already. An agent needs no executor, and no limit applies to it.
  if (reason->type == WaitType::hold ? !spec.partner.empty() : spec.steps > 0) return std::nullopt;
  return schema::WaitQueryT{.domain = detail.domain,
                            .service = spec.service,
                            .partner = spec.partner,
                            .fairness_key = spec.fairness_key,
                            .target_node = spec.target_node};
}

}  // namespace waybill
