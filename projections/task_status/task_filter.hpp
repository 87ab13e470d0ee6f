// The criteria of a task query.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "events/task/failure_message.hpp"
#include "projections/state_store/labels.hpp"
#include "projections/state_store/task_group.hpp"

namespace waybill {

/// A task must match every field that is set.
struct TaskFilter {
  /// Matches any of these. nullopt matches every domain.
  std::optional<std::vector<std::string>> domains;
  /// Each matches any of its values, or every task if it is empty.
  std::vector<Status> statuses;
  std::vector<RunState> run_states;
  std::optional<std::string> service, partner, queue, schedule, document, node;
  std::optional<TaskId> task, parent;
  std::optional<bool> long_running, was_aborted;
  /// `created_after` is inclusive, and `created_before` is exclusive.
  std::optional<Timestamp> created_after, created_before;
  std::vector<std::pair<std::string, std::string>> attributes;
  std::optional<std::string> idempotency_key;
  std::optional<bool> is_inbound;
  /// These two test the last failure's message. `message` is a result of `fold_case`, and is not empty.
  std::optional<std::string> message;
  std::optional<FailureGroupId> failure_group;
  /// `ended_after` is inclusive, and `ended_before` is exclusive. Only final tasks match.
  std::optional<Timestamp> ended_after, ended_before;
  /// As `statuses`.
  std::vector<AcknowledgementStatus> acknowledgements;

  /// Each overload tests only the fields that its arguments determine.
  bool matches(const TaskGroup& group) const;
  bool matches(TaskId id) const { return id >= get_first_id() && id < get_end_id(); }
  bool matches(TaskId id, const schema::TaskSpec& spec) const;
  /// `failure_message` is as in the event, or nullopt if the task has none.
  bool matches_failure(std::optional<std::string_view> failure_message) const;
  /// For a final task, whose `updated_at` is its end.
  bool matches_end_time(Timestamp updated_at) const {
    return (!ended_after || updated_at >= *ended_after) && (!ended_before || updated_at < *ended_before);
  }

  /// The result refers to this filter.
  GroupPredicate to_group_predicate() const {
    return [this](const TaskGroup& group) { return matches(group); };
  }
  /// Excludes `document` and `idempotency_key`, neither of which maps to one label.
  LabelHashes make_required_labels() const;

  /// Whether any field tests the task's spec.
  bool has_labels() const { return schedule || document || idempotency_key || parent || !attributes.empty(); }
  bool has_failure_fields() const { return message || failure_group; }
  bool has_end_time() const { return ended_after || ended_before; }
  /// Whether a task's group alone determines a match.
  bool is_group_only() const {
    return !has_labels() && !task && !created_after && !created_before && !has_failure_fields() &&
           !has_end_time();
  }
  TaskId get_first_id() const;
  TaskId get_end_id() const;
};

}  // namespace waybill
