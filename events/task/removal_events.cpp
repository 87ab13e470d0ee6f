#include "events/task/removal_events.hpp"

#include <algorithm>

namespace waybill {

void add_to_removal(schema::RemovalT& removal, const Task& task) {
  const TaskState& state = task.state;
  const std::string_view target = to_view(task.is_delivery() ? task.spec().partner() : task.spec().service());
  const std::size_t target_index = std::ranges::find(removal.targets, target) - removal.targets.begin();
  if (target_index == removal.targets.size()) removal.targets.emplace_back(target);
  removal.tasks.push_back(state.id);
  removal.summaries.emplace_back(state.seq, state.retries, target_index, task.is_delivery(), state.status,
                                 state.run_state, task.spec().is_inbound());
}

void for_each_event(const Frame& frame, absl::FunctionRef<void(const Frame&)> visit) {
  if (frame.kind == FrameKind::event) return visit(frame);
  if (frame.kind != FrameKind::removal) return;
  // A copy, because `visit` may read other frames.
  const auto removal = unpack<schema::Removal>(frame.body);
  flatbuffers::FlatBufferBuilder builder;
  for (std::size_t index = 0; index < removal.summaries.size(); ++index) {
    const schema::TaskSummary& summary = removal.summaries[index];
    schema::EventT event;
    event.task = format_id(removal.tasks.at(index));
    // An archived task's Erased follows its Removed.
    event.seq = summary.seq() + (removal.is_archive_erasure ? 2 : 1);
    event.type = removal.is_archive_erasure ? EventType::Erased : EventType::Removed;
    event.at = removal.at;
    event.by = removal.by;
    event.domain = removal.domain;
    (summary.is_delivery() ? event.partner : event.service) = removal.targets.at(summary.target());
    event.is_inbound = summary.is_inbound();
    event.status = summary.status();
    event.run_state = summary.run_state();
    event.retries = summary.retries();
    visit({FrameKind::event, frame.position + index, 0, pack(builder, event)});
  }
}

}  // namespace waybill
