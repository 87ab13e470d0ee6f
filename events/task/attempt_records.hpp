// Reads a task's attempts from the journal, and writes them as the API shows them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "events/support/json/writer.hpp"
#include "events/task/history_index.hpp"

namespace waybill {

/// Any text is empty if it has been erased.
struct AttemptRecord {
  /// 1 for the task's first attempt. A restart does not reset it.
  std::size_t number = 0;
  /// Of its Attempted.
  std::uint32_t seq = 0;
  bool is_delivery = false;
  Timestamp started_at = 0;
  std::string node, worker;

  /// The type of the event that ended the attempt. Unset while it is in progress.
  std::optional<EventType> outcome;
  Timestamp ended_at = 0;
  Millis transport_time_ms = 0;
  schema::FailureCause cause = schema::FailureCause::document;
  std::string message;
  /// JSON text.
  std::string output;
  /// The encoded Evidence of its Attempted, and of its outcome.
  std::string start_evidence, outcome_evidence;
  /// An AS2 MDN, as a MIME entity.
  std::string mdn;
};

/// `attempt_index` is an index into `history.attempts`.
AttemptRecord read_attempt(FrameSource& frames, const TaskState& task, const HistoryIndex& history,
                           std::size_t attempt_index);
/// All of them, oldest first.
std::vector<AttemptRecord> read_attempts(FrameSource& frames, const TaskState& task);

/// One object.
void write_attempt(JsonWriter& json, const AttemptRecord& attempt);

}  // namespace waybill
