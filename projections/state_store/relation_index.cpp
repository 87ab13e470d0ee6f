#include "projections/state_store/relation_index.hpp"

#include "events/task/task.hpp"

namespace waybill {
namespace {

void insert_sequence_positions(ViewFile& file, const schema::Event& created, const TaskState& task) {
  const auto insert = [&](std::string_view mediation_key, std::uint64_t position) {
    file.prepare_cached("INSERT OR IGNORE INTO sequence_positions VALUES (?, ?, ?)")
        .run(task.id, make_sequence_id(to_view(created.domain()), to_view(created.partner()), mediation_key),
             position);
  };
  if (const auto key = to_view(created.spec()->mediation_key()); !key.empty())
    insert(key, task.mediation_sequence);
  if (created.partner() && task.order != task.id) insert("", task.order);
}

}  // namespace

void index_relations(ViewFile& file, FrameSource& frames, const schema::Event& event, const TaskState& before,
                     const TaskState& after) {
  if (event.failed_by())
    file.prepare_cached("INSERT OR REPLACE INTO failure_causes VALUES (?, ?)")
        .run(after.id, parse_stored_id(event.failed_by()));
  if (event.type() == EventType::Restarted) remove_relations(file, before);

  if (!after.has_constraints && after.order == after.id) return;
  if (event.type() == EventType::Created) {
    insert_sequence_positions(file, event, after);
  } else if (event.type() == EventType::Restarted) {
    insert_sequence_positions(file, read_event(frames, after.id, after.created), after);
    frames.end_read_transaction();
  } else if (is_final(after.status)) {
    file.prepare_cached("DELETE FROM sequence_positions WHERE task = ?").run(after.id);
  }
}

void remove_relations(ViewFile& file, const TaskState& task) {
  if (task.status == Status::FAILED)
    file.prepare_cached("DELETE FROM failure_causes WHERE task = ?").run(task.id);
}

std::vector<TaskId> query_failed_by(ViewFile& file, TaskId cause) {
  std::vector<TaskId> tasks;
  for (auto rows = file.prepare_cached("SELECT task FROM failure_causes WHERE cause = ?").query(cause);
       rows.next();)
    tasks.push_back(rows.integer(0));
  return tasks;
}

std::vector<TaskId> query_obsolete_failures(ViewFile& file, ShardId shard) {
  std::vector<TaskId> tasks;
  for (auto rows =
           file.prepare_cached("SELECT task, grp FROM failure_causes CROSS JOIN tasks ON id = cause").query();
       rows.next();) {
    if (get_task_shard(rows.integer(0)) != shard) continue;
    const TaskGroup& cause = file.get_group(rows.integer(1));
    if (!has_failed(cause.status, cause.run_state)) tasks.push_back(rows.integer(0));
  }
  return tasks;
}

TaskId query_first_in_sequence(ViewFile& file, SequenceId sequence_id) {
  auto rows = file.prepare_cached(
                      "SELECT task FROM sequence_positions WHERE sequence_id = ? ORDER BY position LIMIT 1")
                  .query(sequence_id);
  return rows.next() ? rows.integer(0) : 0;
}

}  // namespace waybill
