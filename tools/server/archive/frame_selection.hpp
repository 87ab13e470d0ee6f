// Selects the frames that partial copies of commits are to have.
#pragma once

#include <vector>

#include <absl/container/btree_map.h>

#include "events/commit/frame_source.hpp"
#include "events/commit/redaction.hpp"
#include "events/task/state.hpp"

namespace waybill::archive {

class FrameSelection {
 public:
  /// With `FrameAction::erase`, a frame is erased unless it is also added with `FrameAction::keep`.
  void add_task(FrameSource& frames, const TaskState& task, FrameAction action);
  void add_frame(const Frame& frame, FrameAction action = FrameAction::keep);

  /// Returns a copy with only the selected frames. Throws RedactedFrameError if `commit` lacks one of them.
  CommitPtr copy_commit(const CommitPtr& commit) const;

  /// These three are in ascending order.
  std::vector<CommitNumber> list_commits() const;
  /// The frames that have erasable bytes now, and will not in the copies.
  std::vector<Position> list_frames_to_erase() const;
  /// Also those that are erased already.
  std::vector<Position> list_erased_frames() const;

  /// The total size of the selected frames.
  std::uint64_t byte_count() const { return byte_count_; }

 private:
  struct SelectedFrame {
    FrameAction action;
    SlotContent slot;
  };

  /// By the position at which the frame is stored.
  absl::btree_map<Position, SelectedFrame> frames_;
  std::uint64_t byte_count_ = 0;
};

}  // namespace waybill::archive
