// What a task's events fold to. Actors and projections share this one fold.
#pragma once

#include <optional>
#include <string_view>

#include "events/commit/ids.hpp"
#include "schemas/event_generated.h"

namespace waybill {

using schema::AcknowledgementStatus;
using schema::EventType;
using schema::RunState;
using schema::Status;

/// Plain bytes without padding, so the views can encode it word by word. Text and payloads stay in the
/// journal, at the positions given here. A change to the layout needs a new version of the views.
struct TaskState {
  TaskId id = 0;
  /// Its sort key in its dispatch queue, and among the tasks with its mediation key.
  std::uint64_t order = 0;
  std::uint64_t mediation_sequence = 0;
  /// 0 if nothing delays it.
  Timestamp next_attempt_at = 0;
  Timestamp updated_at = 0;

  Position created = 0;
  Position last = 0;
  /// The latest Attempted, the latest event that gave a result, the latest Progressed, the latest log chunk.
  Position attempted = 0;
  Position outcome = 0;
  Position progressed = 0;
  Position last_log_chunk = 0;

  std::uint32_t seq = 0;
  /// The seq of the Attempted whose attempt is in progress, or 0.
  std::uint32_t attempt_seq = 0;
  std::uint32_t retries = 0;
  std::int32_t priority = 0;
  Status status = Status::NEW;
  RunState run_state = RunState::QUEUED;

  bool long_running : 1 = false;
  bool was_aborted : 1 = false;
  bool was_restarted : 1 = false;
  bool interrupt_requested : 1 = false;
  bool resubmit_requested : 1 = false;
  bool has_children : 1 = false;
  /// It has a mediation or fairness key, a parent, dependencies or an affinity, or is inbound. Otherwise it
  /// can be enqueued without reading its spec.
  bool has_constraints : 1 = false;
  /// The latest Restarted kept the task's own result: it waits only for its children.
  bool keeps_result : 1 = false;
  /// Its last event is Erased, which does not change `updated_at`.
  bool is_erased : 1 = false;
  /// Its latest attempt was a workflow's.
  bool is_workflow : 1 = false;
  /// It waits for `next_attempt_at`, a signal, a child or an MDN. `outcome` is its Suspended.
  bool is_suspended : 1 = false;
  /// Its workflow history has had an entry.
  bool has_entries : 1 = false;
  /// It has a Failed or an Aborted event.
  bool has_failure : 1 = false;
  std::uint8_t unused_bits : 3 = 0;
  AcknowledgementStatus acknowledgement = AcknowledgementStatus::none;
  std::uint8_t unused[3] = {};

  bool operator==(const TaskState&) const = default;
};
static_assert(sizeof(TaskState) == 112);

void apply(TaskState& task, const schema::Event& event, Position position);
inline void apply_log_chunk(TaskState& task, Position position) { task.last_log_chunk = position; }

constexpr bool is_final(Status status) {
  return status == Status::DONE || status == Status::FAILED || status == Status::STOPPED ||
         status == Status::ABORTED;
}
/// Whether a task has ended in a way that fails its dependents. For a resubmitted task, its successor decides
/// that.
constexpr bool has_failed(Status status, RunState run_state) {
  return is_final(status) && status != Status::DONE && run_state != RunState::RESUBMITTED;
}
constexpr bool has_failed(const TaskState& task) { return has_failed(task.status, task.run_state); }
constexpr bool is_failure(EventType type) { return type == EventType::Failed || type == EventType::Aborted; }
constexpr bool is_active(Status status) { return status == Status::RUNNING || status == Status::DELIVERING; }
constexpr bool is_waiting(Status status) { return !is_final(status) && !is_active(status); }

/// Whether an event of this type follows the end of its task, and changes only its acknowledgement.
constexpr bool is_tracking_event(EventType type) {
  return type == EventType::EnvelopeRead || type == EventType::Acknowledged ||
         type == EventType::AcknowledgementOverdue;
}
/// Whether waybill itself will change this status.
constexpr bool is_acknowledgement_pending(AcknowledgementStatus status) {
  return status == AcknowledgementStatus::AWAITING || status == AcknowledgementStatus::READING;
}

/// A workflow between two attempts of one run. It has its mediation key, and an interrupt lets it compensate.
constexpr bool is_resumable(const TaskState& task) {
  return task.is_workflow && (task.is_suspended || task.run_state == RunState::QUEUED);
}

/// The wait may be over already, if no attempt has followed it yet.
constexpr bool has_retry_wait(const TaskState& task) {
  return is_waiting(task.status) && task.attempted && task.next_attempt_at && !task.is_suspended;
}

/// As the API spells it.
std::string_view get_status_name(Status status);
std::optional<Status> parse_status(std::string_view name);

/// The id in an event or a spec, or 0 if there is none.
TaskId parse_stored_id(const flatbuffers::String* text);

}  // namespace waybill
