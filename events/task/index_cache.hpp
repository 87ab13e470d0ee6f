// Caches an index of a task's events for the readers of the views.
#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

#include "events/commit/frame_source.hpp"
#include "events/task/state.hpp"

namespace waybill {

/// Keeps the indexes of the most recently read long histories, so that only a task's first page reads all of
/// its events. Positions never change, so an entry needs no invalidation. Thread-safe.
template <class Index>
class IndexCache {
 public:
  /// Returns the result of `read`, which is called with the up-to-date index of `task`.
  template <class Read>
  auto read_index(FrameSource& frames, const TaskState& task, const Read& read) {
    const std::shared_ptr<Entry> entry = get_entry(task);
    const std::lock_guard lock(entry->mutex);
    entry->index.update(frames, task);
    return read(entry->index);
  }

 private:
  /// A shorter history is cheap to index again, and would evict one that is not.
  static constexpr std::uint32_t event_count_min = 500;
  static constexpr std::size_t entry_count_max = 64;

  struct Entry {
    TaskId task = 0;
    std::mutex mutex;
    Index index;
  };

  std::shared_ptr<Entry> get_entry(const TaskState& task) {
    if (task.seq < event_count_min) return std::make_shared<Entry>();
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(entries_, task.id, &Entry::task);
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
    } else {
      entries_.emplace_front(std::make_shared<Entry>())->task = task.id;
      if (entries_.size() > entry_count_max) entries_.pop_back();
    }
    return entries_.front();
  }

  std::mutex mutex_;
  /// Most recently used first.
  std::list<std::shared_ptr<Entry>> entries_;
};

}  // namespace waybill
