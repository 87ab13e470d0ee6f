#include "events/task/kinds.hpp"

#include <array>

namespace waybill {
namespace {

enum class ByItems { never, from_threshold, above_threshold };
enum class Allowed { yes, no, unless_none, if_resubmittable, until_progress };

struct KindRules {
  ByItems long_running;
  Allowed interrupt_waiting, interrupt_running, resubmit_waiting, resubmit_running;
};

const KindRules& get_kind_rules(schema::Kind kind) {
  using enum Allowed;
  static constexpr std::array<KindRules, 5> table{{
      /* process      */ {ByItems::never, yes, unless_none, yes, if_resubmittable},
      /* action       */ {ByItems::from_threshold, unless_none, unless_none, no, no},
      /* agent        */ {ByItems::never, yes, yes, no, no},
      /* agent_action */ {ByItems::never, unless_none, unless_none, no, no},
      /* transmission */ {ByItems::above_threshold, yes, until_progress, yes, until_progress},
  }};
  return table.at(static_cast<std::size_t>(kind) - static_cast<std::size_t>(schema::Kind::process));
}

Rejection check_stop(const Task& task, Allowed waiting, Allowed running) {
  const TaskState& state = task.state;
  if (is_final(state.status)) return Rejection::already_final;
  if (task.spec().is_inbound()) return Rejection::inbound;
  if (state.interrupt_requested && state.attempt_seq) return Rejection::already_interrupting;

  const schema::Interruption interruption = task.spec().interruption();
  switch (is_active(state.status) ? running : waiting) {
    case Allowed::yes:
      break;
    case Allowed::no:
      return Rejection::kind_forbids;
    case Allowed::unless_none:
      if (interruption == schema::Interruption::none) return Rejection::not_interruptible;
      break;
    case Allowed::if_resubmittable:
      if (interruption != schema::Interruption::resubmittable) return Rejection::not_resubmittable;
      break;
    case Allowed::until_progress:
      if (state.progressed) return Rejection::past_first_progress;
      break;
  }
  return Rejection::none;
}

}  // namespace

bool starts_long_running(const schema::TaskSpecT& spec, std::int64_t threshold) {
  if (spec.long_running || !spec.items) return spec.long_running;
  const ByItems rule = get_kind_rules(spec.kind).long_running;
  return (rule == ByItems::from_threshold && *spec.items >= threshold) ||
         (rule == ByItems::above_threshold && *spec.items > threshold);
}

Rejection check_interrupt(const Task& task, bool force) {
  const KindRules& rules = get_kind_rules(task.spec().kind());
  // A workflow has begun its work, so it counts as running between its attempts.
  const bool is_midway = is_resumable(task.state) && !force;
  if (is_midway && task.state.interrupt_requested) return Rejection::already_interrupting;
  return check_stop(task, is_midway ? rules.interrupt_running : rules.interrupt_waiting,
                    rules.interrupt_running);
}

Rejection check_signal(const Task& task) {
  if (task.is_delivery() || task.spec().steps()) return Rejection::not_a_workflow;
  return is_final(task.state.status) ? Rejection::already_final : Rejection::none;
}

Rejection check_resubmit(const Task& task) {
  const KindRules& rules = get_kind_rules(task.spec().kind());
  // A successor has no history, so it would repeat finished steps and lose signals.
  if (!is_final(task.state.status) && (task.state.is_workflow || task.state.has_entries))
    return Rejection::is_workflow;
  const Rejection rejection = check_stop(task, rules.resubmit_waiting, rules.resubmit_running);
  if (rejection != Rejection::none) return rejection;
  if (task.state.keeps_result || (is_active(task.state.status) && !task.state.attempt_seq))
    return Rejection::waits_for_children;
  return Rejection::none;
}

Rejection check_erase(const Task& task) {
  if (!is_final(task.state.status)) return Rejection::not_final;
  return task.state.is_erased ? Rejection::erased : Rejection::none;
}

Rejection check_restart(const Task& task, bool force) {
  if (const Rejection rejection = check_erase(task); rejection != Rejection::none) return rejection;
  if (task.state.run_state == RunState::RESUBMITTED) return Rejection::was_resubmitted;
  if (task.spec().is_unusable_record()) return Rejection::unusable_record;
  if (task.spec().is_inbound()) return Rejection::inbound;
  if (task.state.status == Status::DONE && !force) return Rejection::already_done;
  return Rejection::none;
}

Rejection check_retry_now(const Task& task) {
  if (is_final(task.state.status)) return Rejection::already_final;
  return has_retry_wait(task.state) ? Rejection::none : Rejection::no_retry_wait;
}

std::vector<schema::Action> list_allowed_actions(const Task& task) {
  std::vector<schema::Action> actions;
  if (check_interrupt(task) == Rejection::none) actions.push_back(schema::Action::interrupt);
  if (check_resubmit(task) == Rejection::none) actions.push_back(schema::Action::resubmit);
  if (check_restart(task, false) == Rejection::none) actions.push_back(schema::Action::restart);
  if (check_retry_now(task) == Rejection::none) actions.push_back(schema::Action::retry);
  return actions;
}

}  // namespace waybill
