// Maintains the tables `failure_causes` (which task failed another) and `sequence_positions` (the order of
// tasks that must run one after another).
#pragma once

#include "events/commit/frame_source.hpp"
#include "events/task/keys.hpp"
#include "projections/state_store/view_file.hpp"

namespace waybill {

/// Updates the tables for an event that took a task from `before` to `after`.
void index_relations(ViewFile& file, FrameSource& frames, const schema::Event& event, const TaskState& before,
                     const TaskState& after);
/// For a task that a cleanup has removed.
void remove_relations(ViewFile& file, const TaskState& task);

/// events/state_store/state_store.hpp says what these two return.
std::vector<TaskId> query_failed_by(ViewFile& file, TaskId cause);
std::vector<TaskId> query_obsolete_failures(ViewFile& file, ShardId shard);
/// Returns 0 if the sequence is empty. An ordered partner's sequence holds only successors, because its other
/// tasks run in order of id.
TaskId query_first_in_sequence(ViewFile& file, SequenceId sequence_id);

}  // namespace waybill
