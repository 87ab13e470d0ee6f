// Completes stored events for the task topics and the event stream, so that a consumer needs no API call.
#pragma once

#include <functional>

#include "events/commit/frame_source.hpp"
#include "events/task/state.hpp"

namespace waybill {

/// Whether the domain has `publish_output`. Thread-safe.
using OutputPolicy = std::function<bool(std::string_view domain)>;

/// Whether an event with this type and status ends its task.
constexpr bool is_final_event(EventType type, Status status) {
  return is_final(status) && type != EventType::Erased && type != EventType::Removed &&
         !is_tracking_event(type);
}

/// Whether such an event is published with fields of `spec`, and so must be stored with `creation_at`.
inline bool needs_spec_fields(const schema::TaskSpec& spec, EventType type, Status status) {
  if (type == EventType::Erased) return false;
  return spec.traceparent() || (spec.attributes() && is_final_event(type, status));
}

/// Not thread-safe.
class EventCompleter {
 public:
  /// `frames` must outlive the object. With an empty `includes_output`, no output is added.
  EventCompleter(FrameSource& frames, OutputPolicy includes_output)
      : frames_(frames), includes_output_(std::move(includes_output)) {}

  /// Returns the event in `body` with the fields that schemas/event.fbs marks "Published only", except those
  /// that a cleanup has removed. The result is valid until the next call. `commit` is the event's commit, or
  /// null.
  std::string_view complete_event(std::string_view body, const Commit* commit);

 private:
  FrameSource& frames_;
  OutputPolicy includes_output_;
  flatbuffers::FlatBufferBuilder builder_;
};

}  // namespace waybill
