// What a task waits for now, as far as the journal shows it.
#pragma once

#include <optional>
#include <vector>

#include "events/entity/entity.hpp"
#include "events/task/keys.hpp"
#include "events/task/state.hpp"
#include "schemas/request_generated.h"

namespace waybill {

/// The look-ups that `describe_waits` needs. A shard answers them for a reply, and the views for a query.
class WaitSource {
 public:
  virtual ~WaitSource() = default;
  /// The task itself or, if it was resubmitted, its last successor.
  virtual std::optional<TaskState> find_current_task(TaskId id) = 0;
  virtual std::vector<TaskId> list_unfinished_children(TaskId parent, std::size_t limit) = 0;
  /// These two return 0 if there is none.
  virtual TaskId find_first_for_key(SequenceId key) = 0;
  virtual TaskId find_first_at_ordered_partner(const std::string& domain, const std::string& partner) = 0;
  /// These two return null if there is none.
  virtual const Entity* find_partner(const std::string& domain, const std::string& name) = 0;
  virtual const Entity* find_queue(const std::string& domain, const std::string& name) = 0;
};

/// Fills in `blocked_by`, `wait_reason` and, for a task in a queue that has a cron, `next_attempt_at`.
void describe_waits(WaitSource& source, const TaskState& task, Timestamp now, schema::TaskDetailT& detail);

/// `type` and `name` are those of the held partner or service.
schema::WaitReasonT make_hold_wait(EntityType type, std::string_view name, const EntityState& state);
schema::WaitReasonT make_no_worker_wait(std::string_view service);

/// Returns the query whose answer replaces the task's `wait_reason`, if only its dispatch queue has the exact
/// one.
std::optional<schema::WaitQueryT> make_wait_query(const schema::TaskDetailT& detail);

/// 0 if the queue is not drained by the clock.
inline Timestamp get_next_drain(const Entity& queue) {
  return queue.runtime_state->settings_error.empty() ? queue.runtime_state->next_run : 0;
}

}  // namespace waybill
