#include "projections/state_store/label_cursor.hpp"

#include <algorithm>

namespace waybill {

LabelCursor::LabelCursor(ViewFile& file, std::vector<LabelRun> runs, LabelHash label, IdRange range,
                         bool is_descending)
    : file_(file),
      runs_(std::move(runs)),
      label_(static_cast<std::int64_t>(label)),
      unread_range_(range),
      is_descending_(is_descending) {
  if (is_descending) std::ranges::reverse(runs_);
}

TaskId LabelCursor::next() {
  fetch_tasks();
  if (tasks_.empty()) return 0;
  const TaskId id = tasks_.back();
  tasks_.pop_back();
  return id;
}

bool LabelCursor::contains(TaskId id) {
  while (!tasks_.empty() && (is_descending_ ? tasks_.back() > id : tasks_.back() < id)) tasks_.pop_back();
  if (is_descending_) {
    unread_range_.end = std::min(unread_range_.end, id + 1);
  } else {
    unread_range_.first = std::max(unread_range_.first, id);
  }
  fetch_tasks();
  return !tasks_.empty() && tasks_.back() == id;
}

void LabelCursor::fetch_tasks() {
  while (tasks_.empty() && unread_range_.first < unread_range_.end) {
    IdRange covered_range = unread_range_;
    for (const LabelRun& run : runs_) {
      if (run.tasks.first < covered_range.end && covered_range.first < run.tasks.end)
        read_run(run, covered_range);
    }
    std::erase_if(tasks_, [&](TaskId id) { return id < covered_range.first || id >= covered_range.end; });
    if (is_descending_) {
      unread_range_.end = covered_range.first;
      std::ranges::sort(tasks_);
    } else {
      unread_range_.first = covered_range.end;
      std::ranges::sort(tasks_, std::greater{});
    }
  }
}

/// Reads one block. If the label may continue in another, narrows `covered_range` to the tasks that were
/// read.
void LabelCursor::read_run(const LabelRun& run, IdRange& covered_range) {
  const LabelEntry key{label_, is_descending_ ? covered_range.end - 1 : covered_range.first};
  LabelEntries block = read_block_at(file_, run, key);
  if (!is_descending_ && (block.empty() || block.back() < key)) block = read_block_after(file_, run, key);
  if (block.empty()) return;
  for (const LabelEntry& entry : std::ranges::equal_range(block, label_, {}, &LabelEntry::label))
    tasks_.push_back(entry.task);
  if (is_descending_ && block.front().label == label_)
    covered_range.first = std::max(covered_range.first, block.front().task);
  if (!is_descending_ && block.back().label == label_)
    covered_range.end = std::min(covered_range.end, block.back().task + 1);
}

}  // namespace waybill
