#include "events/task/history_index.hpp"

#include <algorithm>
#include <ranges>

#include "events/support/buffers.hpp"

namespace waybill {

void HistoryIndex::update(FrameSource& frames, const TaskState& task) {
  struct NewEvent {
    Position position;
    bool starts_attempt, ends_attempt;
  };
  std::vector<NewEvent> new_events;
  const Position last_indexed = events.empty() ? 0 : events.back();
  for (Position position = task.last; position > last_indexed;) {
    const Frame frame = frames.read_frame(get_task_shard(task.id), position);
    const auto& event = get_root<schema::Event>(frame.body);
    new_events.push_back({position, event.type() == EventType::Attempted, event.attempt_seq() != 0});
    position = frame.previous;
  }
  for (const NewEvent& event : std::views::reverse(new_events)) {
    events.push_back(event.position);
    if (event.starts_attempt) attempts.push_back({.attempted = event.position});
    if (event.ends_attempt && !attempts.empty()) attempts.back().outcome = event.position;
  }
}

}  // namespace waybill
