// Random access to a task's events and attempts, which the journal links only backwards.
#pragma once

#include <vector>

#include "events/commit/frame_source.hpp"
#include "events/task/index_cache.hpp"

namespace waybill {

struct AttemptPositions {
  Position attempted = 0;
  /// 0 while the attempt is in progress.
  Position outcome = 0;
};

struct HistoryIndex {
  /// Reads only the events of `task` that the index lacks.
  void update(FrameSource& frames, const TaskState& task);

  /// Both are oldest first.
  std::vector<Position> events;
  std::vector<AttemptPositions> attempts;
};

using HistoryIndexCache = IndexCache<HistoryIndex>;

}  // namespace waybill
