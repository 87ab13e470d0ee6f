// Turns a schedule's due times into tasks, or into skips with a reason.
#pragma once

#include <optional>
#include <string>

#include "events/entity/entity.hpp"
#include "events/support/time.hpp"

namespace waybill {

/// When `decide_due` must next be called.
std::optional<Timestamp> get_wakeup_time(const Entity& schedule);

/// For a schedule whose `get_wakeup_time` has passed. The change advances `next_run`, so recording it in one
/// step with the task makes the run happen exactly once. Its type is `fire` if a task must be created.
EntityChange decide_due(const Entity& schedule, bool last_task_unfinished, Timestamp now);
/// For "run now", which leaves the due times unchanged. Throws a RequestError if the run would overlap.
EntityChange decide_run(const Entity& schedule, bool last_task_unfinished, const std::string& by,
                        Timestamp now);

/// The task for a `fire` or a `run`. `node` is empty if any node may dispatch it.
schema::SubmissionT make_run_task(const Entity& schedule, const EntityChange& change,
                                  const std::string& node);
/// Completes a `fire` or a `run` with its task.
void set_run_task(EntityChange& change, std::string task_id);
/// Turns a `fire` whose task was rejected into a `skip`.
void set_run_rejected(EntityChange& change, const std::string& reason);

}  // namespace waybill
