#include "projections/state_store/task_fold.hpp"

#include <algorithm>

#include "events/support/buffers.hpp"
#include "projections/state_store/acknowledgement_index.hpp"
#include "projections/state_store/labels.hpp"
#include "projections/state_store/relation_index.hpp"

namespace waybill {
namespace {

constexpr std::size_t finished_tasks_min = 4'096;

}  // namespace

TaskFold::TaskFold(ViewFile& file, FrameSource& frames)
    : file_(file), frames_(frames), counts_(file), aggregates_(file), rows_(file), failures_(file) {}

std::optional<TaskFold::FoldedEvent> TaskFold::fold_event(const Frame& frame) {
  const auto& event = get_root<schema::Event>(frame.body);
  const Position position = frame.position;
  const TaskId id = parse_stored_id(event.task());
  const bool created = event.type() == EventType::Created;
  ChangedTask* const found = created ? &cache_task(id, {}) : find_task(id);
  if (!found || found->state.last != frame.previous) {
    require_removed_predecessor(id, frame.previous);
    return std::nullopt;
  }
  ChangedTask& task = *found;
  const TaskState before = task.state;
  apply(task.state, event, position);
  finished_count_ += is_final(task.state.status);

  if (created) {
    task.group = counts_.add_task(get_group_after(event, {}, false));
    task.labels = make_labels(to_view(event.domain()), *event.spec());
    for (const LabelHash label : task.labels) labels_.add_label(label, id);
  } else {
    if (event.type() == EventType::Erased) delete_labels(task, is_erasable_label);
    task.group =
        counts_.move_task(task.group, get_group_after(event, counts_[task.group].node, before.was_aborted));
  }
  if (task.state.has_failure) failures_.fold_event(event, task.state, task.group);
  index_relations(file_, frames_, event, before, task.state);
  index_acknowledgement(file_, event, before);
  const GroupId queue_group = counts_.get_queue_group(task.group);
  if (event.counted_until()) {
    file_.prepare_cached("INSERT INTO counted_starts VALUES (?, ?, ?, ?)")
        .run(get_task_shard(id), event.counted_until(), position, queue_group);
  }
  return FoldedEvent{before, queue_group};
}

void TaskFold::fold(const schema::LogChunk& chunk, Position position) {
  if (ChangedTask* task = find_task(chunk.task())) apply_log_chunk(task->state, position);
}

std::optional<TaskFold::RemovedTask> TaskFold::remove_task(TaskId id) {
  ChangedTask* task = find_task(id);
  if (!task || std::exchange(task->removed, true)) return std::nullopt;
  counts_.remove_task(task->group);
  remove_relations(file_, task->state);
  if (task->state.has_failure) failures_.remove_task(id);
  remove_acknowledgement_keys(file_, task->state);
  delete_labels(*task, [](LabelHash) { return true; });
  return RemovedTask{task->state, counts_.get_queue_group(task->group)};
}

void TaskFold::delete_labels(ChangedTask& task, bool (*is_deleted)(LabelHash)) {
  LabelHashes remaining;
  for (const LabelHash label : task.labels) {
    if (is_deleted(label)) {
      labels_.remove_label(label, task.state.id);
    } else {
      remaining.push_back(label);
    }
  }
  if (task.stored_group && remaining != task.labels) {
    aggregates_.adjust_count(task.state, *task.stored_group, task.labels, -1);
    aggregates_.adjust_count(task.state, *task.stored_group, remaining, 1);
  }
  task.labels = std::move(remaining);
}

void TaskFold::require_removed_predecessor(TaskId id, Position position) {
  frames_.clear_cache();
  try {
    while (position) position = frames_.read_frame(get_task_shard(id), position).previous;
  } catch (const RedactedFrameError&) {
    return frames_.end_read_transaction();
  }
  throw CorruptViewsError("the views lack events of task " + format_id(id));
}

void TaskFold::write_finished_tasks() {
  // Unfinished tasks are copied to a new cache, so wait until they are the minority.
  if (finished_count_ < std::max(finished_tasks_min, changed_.size() / 2)) return;
  write_rows([](const ChangedTask& task) { return is_final(task.state.status); });
}

void TaskFold::write_rows(bool (*is_due)(const ChangedTask&)) {
  const std::deque<ChangedTask> changed = std::exchange(changed_, {});
  changed_by_id_.clear();
  // The next write usually has as many tasks.
  changed_by_id_.reserve(changed.size());
  finished_count_ = 0;
  std::vector<const ChangedTask*> due;
  for (const ChangedTask& task : changed) {
    if (!is_due(task)) {
      cache_task(task.state.id, task);
      continue;
    }
    due.push_back(&task);
    if (task.stored_group) aggregates_.adjust_count(task.state, *task.stored_group, task.labels, -1);
    if (!task.removed) aggregates_.adjust_count(task.state, task.group, task.labels, 1);
  }
  // The tasks are nearly sorted, which makes a merge sort fast.
  std::ranges::stable_sort(due, {}, [](const ChangedTask* task) { return task->state.id; });
  rows_.write(due);
}

void TaskFold::write() {
  write_rows([](const ChangedTask&) { return true; });
  labels_.write();
  aggregates_.write();
  failures_.write();
  counts_.write();
}

ChangedTask& TaskFold::cache_task(TaskId id, const ChangedTask& task) {
  return *(changed_by_id_[id] = &changed_.emplace_back(task));
}

ChangedTask* TaskFold::find_task(TaskId id) {
  if (const auto found = changed_by_id_.find(id); found != changed_by_id_.end()) return found->second;
  const ChangedTask* row = rows_.read(id);
  return row ? &cache_task(id, *row) : nullptr;
}

}  // namespace waybill
