#include "events/journal/format_migration.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "events/commit/redaction.hpp"
#include "events/task/task_frames.hpp"

namespace waybill {
namespace {

void for_each_format_1_commit(JournalReader& journal, ShardId shard,
                              const std::function<void(const CommitPtr&)>& visit) {
  ShardHead head = journal.read_base(shard);
  for (CommitPtr commit;
       (commit = journal.read_commit(shard, head.number + 1)) && commit->header().format() == 1;
       head = commit->head()) {
    commit->require_follows(head);
    visit(commit);
  }
}

class ObsoleteFrameFinder {
 public:
  ObsoleteFrameFinder(JournalReader& journal, ShardId shard, absl::flat_hash_set<TaskId> removed_tasks)
      : journal_(journal),
        shard_(shard),
        base_(journal.read_base(shard).number),
        removed_tasks_(std::move(removed_tasks)) {}

  void add_frame(const Frame& frame) {
    if (frame.kind == FrameKind::relocated) {
      const bool is_in_use = get_commit_number(frame.previous) <= base_ &&
                             journal_.resolve_position(shard_, frame.previous) == frame.position;
      is_in_use ? add_frame(parse_relocated_frame(frame)) : obsolete_.push_back(frame.extent);
    } else if (frame.kind == FrameKind::event) {
      const auto& event = get_root<schema::Event>(frame.body);
      if (removed_tasks_.contains(parse_stored_id(event.task()))) return obsolete_.push_back(frame.extent);
      for (const Position payload : get_payload_positions(event)) referenced_.insert(payload);
    } else if (frame.kind == FrameKind::log_chunk) {
      if (removed_tasks_.contains(get_root<schema::LogChunk>(frame.body).task()))
        obsolete_.push_back(frame.extent);
    } else if (frame.kind == FrameKind::payload || frame.kind == FrameKind::chunk_list) {
      payloads_.emplace_back(frame.position, frame.extent);
      if (frame.kind == FrameKind::chunk_list)
        chunks_[frame.position] = unpack<schema::ChunkList>(frame.body).chunks;
    }
  }

  std::vector<PositionRange> finish() && {
    for (const auto& [list, chunks] : chunks_) {
      if (referenced_.contains(list)) referenced_.insert(chunks.begin(), chunks.end());
    }
    for (const auto& [position, extent] : payloads_) {
      if (!referenced_.contains(position)) obsolete_.push_back(extent);
    }
    return std::move(obsolete_);
  }

 private:
  JournalReader& journal_;
  const ShardId shard_;
  const CommitNumber base_;
  const absl::flat_hash_set<TaskId> removed_tasks_;
  absl::flat_hash_set<Position> referenced_;
  absl::flat_hash_map<Position, std::vector<Position>> chunks_;
  std::vector<std::pair<Position, PositionRange>> payloads_;
  std::vector<PositionRange> obsolete_;
};

}  // namespace

FormatMigration plan_format_migration(JournalReader& journal, ShardId shard) {
  FormatMigration migration{.head = journal.read_head(shard).number};
  absl::flat_hash_set<TaskId> removed_tasks;
  bool has_relocations = false;
  for_each_format_1_commit(journal, shard, [&](const CommitPtr& commit) {
    migration.format_1_digest = extend_format_1_digest(migration.format_1_digest, commit);
    commit->for_each_frame([&](const Frame& frame) {
      has_relocations |= frame.kind == FrameKind::relocated;
      if (frame.kind != FrameKind::removal) return;
      for (const TaskId id : unpack<schema::Removal>(frame.body).tasks) removed_tasks.insert(id);
    });
  });
  if (removed_tasks.empty() && !has_relocations) return migration;
  ObsoleteFrameFinder finder(journal, shard, std::move(removed_tasks));
  for_each_format_1_commit(journal, shard, [&](const CommitPtr& commit) {
    commit->for_each_frame([&](const Frame& frame) { finder.add_frame(frame); });
  });
  migration.obsolete_frames = std::move(finder).finish();
  return migration;
}

}  // namespace waybill
