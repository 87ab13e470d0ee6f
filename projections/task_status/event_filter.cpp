#include "projections/task_status/event_filter.hpp"

#include "events/support/buffers.hpp"

namespace waybill {
namespace {

constexpr std::size_t cached_tasks_max = 10'000;

}  // namespace

bool EventFilter::matches(const Frame& frame, JournalReader& journal) {
  const auto& event = get_root<schema::Event>(frame.body);
  const TaskId id = parse_stored_id(event.task());
  if (!filter_.matches(id)) return false;
  if (!filter_.has_labels() && !filter_.node && !filter_.was_aborted && !filter_.has_failure_fields() &&
      !filter_.has_end_time()) {
    return filter_.matches(get_group_after(event, {}, false));
  }

  auto cached = unfinished_.extract(id);
  TaskHistory history = cached ? std::move(cached.mapped()) : read_task_history(frame, journal);
  if (is_failure(event.type())) history.failure_matches = filter_.matches_failure(to_view(event.message()));
  const bool is_erasure = event.type() == EventType::Erased || event.type() == EventType::Removed;
  const TaskGroup group = get_group_after(event, history.node, history.was_aborted);
  if (unfinished_.size() >= cached_tasks_max) unfinished_.clear();
  if (!is_final(group.status))
    unfinished_[id] = {history.spec_matches, history.failure_matches, group.was_aborted,
                       std::string(group.node)};
  const std::optional<Timestamp> end_time = is_erasure ? history.end_time : event.at();
  return history.spec_matches && filter_.matches(group) &&
         (!filter_.has_failure_fields() || (!is_erasure && history.failure_matches.value_or(false))) &&
         (!filter_.has_end_time() || (end_time && filter_.matches_end_time(*end_time)));
}

EventFilter::TaskHistory EventFilter::read_task_history(const Frame& frame, JournalReader& journal) const {
  const TaskId id = parse_stored_id(get_root<schema::Event>(frame.body).task());
  TaskHistory history;
  for (Frame earlier = frame;;) {
    const auto& event = get_root<schema::Event>(earlier.body);
    if (event.spec()) {
      history.spec_matches = filter_.matches(id, *event.spec());
      return history;
    }
    if (!history.failure_matches && is_failure(event.type()))
      history.failure_matches = filter_.matches_failure(to_view(event.message()));
    if (!history.end_time && earlier.position != frame.position) history.end_time = event.at();
    history.was_aborted |= event.type() == EventType::Aborted;
    if (history.node.empty() && event.type() == EventType::Attempted) history.node = to_view(event.node());
    // No filter on the spec matches a removed task.
    if (!earlier.previous) return history;
    try {
      earlier = journal.read_frame(get_task_shard(id), earlier.previous);
    } catch (const RedactedFrameError&) {
      return history;
    }
  }
}

}  // namespace waybill
