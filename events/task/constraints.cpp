#include "events/task/constraints.hpp"

namespace waybill {

TaskConstraints make_constraints(std::string_view domain, const schema::TaskSpecT& spec, std::uint64_t order,
                                 std::uint64_t mediation_sequence, bool is_related) {
  TaskConstraints constraints{{.parent = parse_id(spec.parent).value_or(0),
                               .is_step = spec.is_step,
                               .has_steps = spec.steps > 0,
                               .mediation_sequence = mediation_sequence,
                               .order = order}};
  WaitNode& node = constraints.node;
  if (!spec.mediation_key.empty())
    node.key_sequence = make_sequence_id(domain, spec.partner, spec.mediation_key);
  for (const std::string& id : spec.after) constraints.after.push_back(parse_id(id).value_or(0));
  // A restarted delivery has different positions in its two sequences, so it links them.
  const bool links_sequences = node.key_sequence && !spec.partner.empty() && mediation_sequence != order;
  constraints.is_related = is_related || links_sequences || node.parent || !spec.after.empty();
  if (constraints.is_related && !spec.partner.empty())
    node.partner_sequence = make_sequence_id(domain, spec.partner);
  return constraints;
}

TaskConstraints make_constraints(const Task& task, bool is_related) {
  const TaskState& state = task.state;
  schema::TaskSpecT spec;
  task.spec().UnPackTo(&spec);
  // Its dependencies were DONE when it first ran, and may be removed by now. An agent's steps go in order on
  // every run.
  if (state.keeps_result || (state.attempted && !spec.is_step)) spec.after.clear();
  return make_constraints(task.domain(), spec, state.order, state.mediation_sequence,
                          is_related || state.has_children);
}

}  // namespace waybill
