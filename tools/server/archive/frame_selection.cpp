#include "tools/server/archive/frame_selection.hpp"

#include "events/task/task_frames.hpp"

namespace waybill::archive {

void FrameSelection::add_task(FrameSource& frames, const TaskState& task, FrameAction action) {
  for_each_task_frame(frames, task, [&](const Frame& frame, Position) { add_frame(frame, action); });
}

void FrameSelection::add_frame(const Frame& frame, FrameAction action) {
  const auto [entry, is_new] = frames_.try_emplace(frame.extent.begin(), SelectedFrame{action, frame.slot});
  if (action == FrameAction::keep) entry->second.action = action;
  if (is_new) byte_count_ += get_byte_offset(frame.extent.end() - frame.extent.begin());
}

CommitPtr FrameSelection::copy_commit(const CommitPtr& commit) const {
  auto next = frames_.lower_bound(make_position(commit->number(), 0));
  const auto end = frames_.lower_bound(make_position(commit->number() + 1, 0));
  const CommitPtr copy = redact_commit(commit, [&](const Frame& frame) {
    return next != end && next->first == frame.position ? (next++)->second.action : FrameAction::remove;
  });
  if (next != end) throw RedactedFrameError(commit->shard(), next->first);
  return copy;
}

std::vector<CommitNumber> FrameSelection::list_commits() const {
  std::vector<CommitNumber> numbers;
  for (const auto& [position, frame] : frames_) {
    if (numbers.empty() || numbers.back() != get_commit_number(position))
      numbers.push_back(get_commit_number(position));
  }
  return numbers;
}

std::vector<Position> FrameSelection::list_frames_to_erase() const {
  std::vector<Position> positions;
  for (const auto& [position, frame] : frames_) {
    if (frame.action == FrameAction::erase && frame.slot == SlotContent::salt) positions.push_back(position);
  }
  return positions;
}

std::vector<Position> FrameSelection::list_erased_frames() const {
  std::vector<Position> positions;
  for (const auto& [position, frame] : frames_) {
    if (frame.slot == SlotContent::digest || frame.action == FrameAction::erase)
      positions.push_back(position);
  }
  return positions;
}

}  // namespace waybill::archive
