// Fills in what a submission leaves out.
#pragma once

#include "events/task/retry.hpp"

namespace waybill {

/// What the task's partner or service sets. Null, 0 and `unset` leave the built-in default.
struct TaskDefaults {
  const Retry* retry = nullptr;
  Millis timeout_ms = 0;
  schema::Kind kind = schema::Kind::unset;
  schema::Interruption interruption = schema::Interruption::unset;
  schema::OnAbort on_abort = schema::OnAbort::unset;
  /// The number of `items` that makes a task long-running.
  std::int64_t threshold = 0;
};

/// The task's own fields take precedence over `defaults`.
void fill_defaults(schema::TaskSpecT& spec, const TaskDefaults& defaults);

/// Adds the attributes of `parent` that `spec` lacks, up to their limit. So a filter that erases or exports a
/// customer's workflow also selects the children that it awaited.
void inherit_attributes(schema::TaskSpecT& spec, const schema::TaskSpec& parent);

/// For a step or an awaited child, which is part of its parent's work. Only a job can have a key.
inline void inherit_fairness_key(schema::TaskSpecT& spec, std::string_view parent_key) {
  if (spec.partner.empty() && spec.fairness_key.empty()) spec.fairness_key = parent_key;
}

}  // namespace waybill
