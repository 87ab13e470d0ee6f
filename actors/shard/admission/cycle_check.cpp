#include "actors/shard/admission/cycle_check.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "events/support/request_error.hpp"

namespace waybill {
namespace {

/// The field of `spec` that makes its task wait for `awaited`, as the start of an error message.
std::string_view name_waiting_field(const schema::TaskSpecT& spec, TaskId task, TaskId awaited) {
  if (awaited > task) return "steps";
  if (std::ranges::contains(spec.after, format_id(awaited))) return "after";
  if (!spec.mediation_key.empty()) return "mediation_key";
  return spec.partner.empty() ? "after" : "partner";
}

}  // namespace

CycleCheck::~CycleCheck() {
  while (next_id_ > first_planned_id) relations_.remove_planned_task(--next_id_);
}

void CycleCheck::check(const schema::SubmissionT& submission) {
  const schema::TaskSpecT& spec = *submission.spec;
  const bool awaits_tasks = !spec.after.empty() || !submission.steps.empty();
  // Only a parent waits for a new task, so a submission without one cannot close a cycle.
  if (spec.parent.empty()) {
    if (awaits_tasks) unplanned_.push_back(&submission);
    return;
  }
  if (!awaits_tasks && spec.mediation_key.empty() && spec.partner.empty()) return;

  for (const schema::SubmissionT* earlier : std::exchange(unplanned_, {})) add_planned_task(*earlier);
  const TaskId id = add_planned_task(submission);
  const CycleSearchResult result = relations_.graph().find_cycle_through(id, true, budget_);
  if (result.is_over_budget) throw make_invalid_field("parent", describe_cycle(result, id));
  if (result.cycle.empty()) return;
  const std::string_view field = name_waiting_field(spec, id, result.cycle.at(1));
  throw make_invalid_field(field,
                           (field == "partner" ? "is ordered, which " : "") + describe_cycle(result, id));
}

TaskId CycleCheck::add_planned_task(const schema::SubmissionT& submission) {
  const TaskId id = next_id_++;
  TaskConstraints constraints = make_constraints(domain_, *submission.spec, id, id, true);
  constraints.node.has_steps = !submission.steps.empty();
  relations_.add_planned_task(id, constraints);
  for (const auto& step : submission.steps) {
    const TaskId step_id = next_id_++;
    TaskConstraints step_constraints = make_constraints(domain_, *step->spec, step_id, step_id, true);
    step_constraints.node.parent = id;
    step_constraints.node.is_step = true;
    if (step_id - 1 != id) step_constraints.after = {step_id - 1};
    relations_.add_planned_task(step_id, step_constraints);
  }
  return id;
}

}  // namespace waybill
