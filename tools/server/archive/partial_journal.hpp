// Reads tasks from partial copies of one shard's commits: those of an archive file, or of an export's proof.
#pragma once

#include <functional>
#include <map>

#include <absl/container/btree_map.h>
#include <absl/functional/function_ref.h>

#include "events/commit/frame_source.hpp"
#include "events/task/state.hpp"

namespace waybill::archive {

/// Like `Commit::open`, but also checks each frame's buffer, since the bytes may come from anywhere.
CommitPtr open_partial_commit(std::string bytes);

/// Visits a `relocated` frame as the frame that it holds.
void for_each_unwrapped_frame(const Commit& commit, absl::FunctionRef<void(const Frame&)> visit);

class PartialJournal final : public FrameSource {
 public:
  using CommitLoader = std::function<CommitPtr(CommitNumber)>;

  /// Holds only an index in memory, and calls `load_commit` for each read.
  PartialJournal(ShardId shard, CommitLoader load_commit)
      : shard_(shard), load_commit_(std::move(load_commit)) {}

  /// `commit` comes from `open_partial_commit`.
  void add_commit(const Commit& commit);
  /// Throws CorruptionError unless every task's events and log chunks are linked from its Created, and refer
  /// only to frames of the expected kinds. It is then safe to read those tasks.
  std::map<TaskId, TaskState> fold_tasks();
  /// Throws CorruptionError if the task lacks a payload or has an erased frame, unless an erasure explains
  /// that. `is_ordered` tells whether a Redaction lists a position.
  void check_task_data(const TaskState& task, absl::FunctionRef<bool(Position)> is_ordered);

  /// In ascending order.
  std::vector<Position> list_positions(FrameKind kind) const;
  Frame read_frame(ShardId shard, Position position) override;

 private:
  struct FrameEntry {
    /// Where the frame or its `relocated` envelope is stored.
    Position stored_position;
    /// In the partial copy.
    std::uint32_t byte_offset;
    std::uint32_t body_size;
    FrameKind kind;
  };

  void fold_event(const Frame& frame, std::map<TaskId, TaskState>& tasks);
  void fold_log_chunk(const Frame& frame, std::map<TaskId, TaskState>& tasks) const;
  bool is_valid_payload(Position position);
  const FrameEntry* find_entry(Position position, FrameKind kind) const;

  ShardId shard_;
  CommitLoader load_commit_;
  absl::btree_map<Position, FrameEntry> entries_;
  /// Keeps the last frame's body valid.
  CommitPtr current_commit_;
};

}  // namespace waybill::archive
