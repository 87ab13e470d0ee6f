#include "tools/server/archive/recorded_erasures.hpp"

#include <algorithm>

#include "events/support/buffers.hpp"
#include "tools/server/archive/frame_selection.hpp"

namespace waybill::archive {

RecordedErasures RecordedErasures::read_shard(JournalReader& journal, ShardId shard) {
  RecordedErasures erasures;
  CommitNumber number = journal.read_base(shard).number;
  for (const CommitNumber last = journal.read_head(shard).number; number < last;) {
    journal.read_commit(shard, ++number)->for_each_frame([&](const Frame& frame) {
      erasures.add_frame(frame);
    });
    journal.end_read_transaction();
  }
  return erasures;
}

void RecordedErasures::add_frame(const Frame& frame) {
  if (frame.kind == FrameKind::removal) {
    const auto& removal = get_root<schema::Removal>(frame.body);
    if (removal.is_archive_erasure() && removal.tasks())
      archived_tasks_.insert(removal.tasks()->begin(), removal.tasks()->end());
  } else if (frame.kind == FrameKind::redaction) {
    const auto redaction = unpack<schema::Redaction>(frame.body);
    if (redaction.is_for_archive) {
      for (const Position erased : redaction.erased) archive_redactions_[erased] = frame.position;
    }
    if (!frame.previous) partial_frames_.clear();
    partial_frames_.append_range(redaction.erased);
    if (redaction.is_partial) return;
    erased_frames_.insert(partial_frames_.begin(), partial_frames_.end());
    partial_frames_.clear();
  }
}

Position RecordedErasures::find_redaction(Position frame) const {
  const auto found = archive_redactions_.find(frame);
  return found == archive_redactions_.end() ? 0 : found->second;
}

bool RecordedErasures::may_affect_file(const FileName& name) const {
  const auto next = erased_frames_.lower_bound(make_position(name.first_commit, 0));
  return next != erased_frames_.end() && get_commit_number(*next) <= name.last_commit;
}

PendingErasure RecordedErasures::find_pending_erasure(ArchivedTasks& tasks) const {
  if (!may_affect_file(tasks.file().name())) return {};
  const absl::flat_hash_set<TaskId> applied(tasks.file().erased_tasks().begin(),
                                            tasks.file().erased_tasks().end());
  PendingErasure pending;
  // By task, not by position: a payload that is erased in one file stays in another for a task there.
  FrameSelection selection;
  for (const auto& [id, state] : tasks.states()) {
    const bool is_applied = state.is_erased || applied.contains(id);
    const Position created = tasks.frames().read_frame(get_task_shard(id), state.created).extent.begin();
    const bool is_pending = !is_applied && (has_archived_task(id) || erased_frames_.contains(created));
    if (is_pending) pending.tasks.push_back(id);
    selection.add_task(tasks.frames(), state,
                       is_applied || is_pending ? FrameAction::erase : FrameAction::keep);
  }
  if (!pending.tasks.empty()) pending.frames = selection.list_frames_to_erase();
  return pending;
}

}  // namespace waybill::archive
