#include "tools/server/audit/replay.hpp"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "events/support/buffers.hpp"
#include "events/task/removal_events.hpp"
#include "projections/task_status/event_filter.hpp"
#include "tools/server/audit/temporary_views.hpp"

namespace waybill::audit {
namespace {

constexpr std::size_t replay_page_size = 10'000;

bool is_after(const Frame& frame, Timestamp time) {
  return (frame.kind == FrameKind::event && get_root<schema::Event>(frame.body).at() > time) ||
         (frame.kind == FrameKind::removal && get_root<schema::Removal>(frame.body).at() > time);
}

/// A commit spans a few milliseconds of events, so `time` may fall within one.
void fold_until(JournalScanner& scanner, const std::vector<ShardId>& shards, Timestamp time,
                TemporaryViews& views) {
  constexpr Position none = UINT64_MAX;
  Position end = none;
  const auto find_end = [&](const Frame& frame) {
    if (end == none && is_after(frame, time)) end = frame.position;
  };
  for (const ShardId shard : shards) {
    scanner.for_each_relocated_frame(shard, find_end);
    views.fold_relocated_frames(scanner, shard, end);
    if (std::exchange(end, none) != none) scanner.set_limit(shard, 0);
  }
  while (const CommitPtr commit = scanner.next()) {
    commit->for_each_frame(find_end);
    views.fold(*commit, end);
    if (std::exchange(end, none) != none) scanner.set_limit(commit->shard(), 0);
  }
}

}  // namespace

std::vector<ShardId> select_shards(JournalScanner& scanner, const ReplayFilter& filter) {
  std::vector<ShardId> selected;
  for (ShardId shard = 0; shard < scanner.shard_count(); ++shard) {
    const bool is_selected =
        (!filter.task || get_task_shard(*filter.task) == shard) && filter.shard.value_or(shard) == shard;
    is_selected ? selected.push_back(shard) : scanner.set_limit(shard, 0);
  }
  return selected;
}

void replay_events(JournalScanner& scanner, const ReplayFilter& filter,
                   const std::function<void(const schema::Event&)>& visit) {
  EventFilter tasks(filter.tasks);
  absl::flat_hash_set<TaskId> erased_tasks;
  const auto visit_event = [&](const Frame& frame) {
    const auto& event = get_root<schema::Event>(frame.body);
    if (filter.task && parse_stored_id(event.task()) != filter.task) return;
    // An erasure that is repeated on an older copy of an archive file is recorded again.
    if (event.type() == EventType::Erased && !erased_tasks.insert(parse_stored_id(event.task())).second)
      return;
    // Evaluate `tasks` first, because it must see every event.
    if (tasks.matches(frame, scanner.reader()) && event.at() >= filter.since && event.at() < filter.until)
      visit(event);
  };
  const auto visit_frame = [&](const Frame& frame) { for_each_event(frame, visit_event); };
  for (const ShardId shard : select_shards(scanner, filter))
    scanner.for_each_relocated_frame(shard, visit_frame);
  while (const CommitPtr commit = scanner.next()) commit->for_each_frame(visit_frame);
}

void replay_tasks_at(JournalScanner& scanner, const ReplayFilter& filter, Timestamp time,
                     const std::filesystem::path& temporary_directory,
                     const std::function<void(ViewReader&, const TaskState&)>& visit) {
  TemporaryViews replayed(temporary_directory / "replayed.db", scanner);
  fold_until(scanner, select_shards(scanner, filter), time, replayed);

  ViewReader views(replayed.file(), scanner.reader());
  for (TaskId last_id = filter.task.value_or(1) - 1;;) {
    const std::vector<TaskId> ids =
        views.list_ids_after(filter.tasks, last_id, filter.task ? 1 : replay_page_size);
    for (const TaskId id : ids) {
      if (const auto task = views.find_task(id); task && id == filter.task.value_or(id)) visit(views, *task);
    }
    if (ids.empty() || filter.task) return;
    last_id = ids.back();
  }
}

}  // namespace waybill::audit
