// The commands that a task accepts. Each owns its data, and has all that `decide` needs to know of other
// tasks.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "events/commit/ids.hpp"
#include "events/entity/entity.hpp"
#include "events/support/buffers.hpp"
#include "schemas/event_generated.h"

namespace waybill {
namespace command {

/// A spec that is cheap to move, and that a copy duplicates.
struct OwnedSpec : std::unique_ptr<schema::TaskSpecT> {
  OwnedSpec(std::unique_ptr<schema::TaskSpecT> spec = nullptr) : unique_ptr(std::move(spec)) {}
  OwnedSpec(const OwnedSpec& other) : unique_ptr(clone<schema::TaskSpecT>(other)) {}
  OwnedSpec(OwnedSpec&&) = default;
  OwnedSpec& operator=(OwnedSpec&&) = default;
};

/// What a successor inherits from the task that it replaces.
struct Inheritance {
  std::uint64_t order = 0;
  std::uint64_t mediation_sequence = 0;
  Timestamp next_attempt_at = 0;
};

struct Create {
  TaskId id = 0;
  std::string domain;
  /// With its defaults filled in.
  OwnedSpec spec;
  Position input_at = 0;
  Position content_at = 0;
  Position headers_at = 0;
  /// It waits for its mediation key or a dependency.
  bool blocked = false;
  std::optional<Inheritance> inheritance;
  /// Only an inbound task has these.
  Position evidence_at = 0;
  Position output_at = 0;
  Position mdn_at = 0;
};

/// Updates a waiting task's status to match the hold of its partner or service, and its queue.
struct ReconcileStatus {
  bool held = false;
};

/// The task waits for its partner's rate limit.
struct Regulate {};

/// The task has its mediation key, and its dependencies are DONE.
struct Unblock {};

/// The task yields its mediation key to an earlier delivery for an ordered partner.
struct Block {};

/// Fails a waiting task without an attempt.
struct FailUnstarted {
  std::string message;
  /// 0 if no task is the cause.
  TaskId failed_by = 0;
};

struct Attempt {
  std::string node;
  std::string worker;
  std::string claim_id;
  Millis lease_ms = 0;
  std::uint64_t incarnation = 0;
  Timestamp counted_until = 0;
  Timestamp first_attempt_at = 0;
  Position evidence_at = 0;
  std::uint64_t token_digest = 0;
  bool is_workflow = false;
};

struct Progress {
  schema::ProgressT progress;
};

struct MarkLongRunning {};

/// Ends the attempt in progress.
struct CompleteAttempt {
  schema::ReportStatus result = schema::ReportStatus::none;
  /// False if the server ends it without a report: after a timeout, an expired lease or a restart.
  bool reported = false;
  std::string message;
  Position output_at = 0;
  Position evidence_at = 0;
  Millis transport_time_ms = 0;
  bool may_retry = true;
  Millis retry_after_ms = 0;
  schema::FailureCause cause = schema::FailureCause::document;
  /// The partner's breaker has decided that the failure uses no retry.
  bool is_retry_exempt = false;
  /// The id for the successor, if a resubmit was requested.
  TaskId successor = 0;
  /// For `suspend`: when the wait ends, and the position of its Suspension. Each may be 0.
  Timestamp resume_at = 0;
  Position suspension_at = 0;
  /// For `fail`: the seq of the checkpoint whose failure ended the workflow, or 0.
  std::uint32_t failed_step_seq = 0;
  Position mdn_at = 0;
  /// Set instead of an attempt in progress: the seq of the Attempted whose MDN the delivery has waited for.
  std::uint32_t suspended_attempt_seq = 0;
};

struct Checkpoint {
  Position entry_at = 0;
};

/// Either a signal, at `entry_at`, or the end of an awaited child.
struct Signal {
  Position entry_at = 0;
  TaskId child = 0;
  Position child_event_at = 0;
  /// It ends the task's suspension.
  bool is_awaited = false;
};

/// An asynchronous MDN has arrived while the attempt is still in progress.
struct StoreMdn {
  Position mdn_at = 0;
};

/// A suspended workflow's time has come.
struct Resume {};

struct EndRetryWait {};

/// The task has a new child.
struct Spawn {
  TaskId child = 0;
};

/// An agent begins its steps.
struct Delegate {};

/// The task's own work has succeeded, and its last child has ended.
struct Join {
  /// Names a child that has failed. Empty if none has.
  std::string failure;
  TaskId failed_by = 0;
  Position output_at = 0;
  Millis transport_time_ms = 0;
};

struct Interrupt {
  /// An ancestor was interrupted. A waiting task then stops, whatever its kind.
  bool inherited = false;
  /// A waiting workflow stops without its compensation.
  bool force = false;
};

struct Resubmit {
  TaskId successor = 0;
};

struct Restart {
  bool force = false;
  bool blocked = false;
  std::uint64_t mediation_sequence = 0;
  /// The task whose restart causes this one, or 0.
  TaskId caused_by = 0;
  /// It failed only through a child, so it waits for its children again without another attempt.
  bool keeps_result = false;
  /// See Event.
  std::uint32_t step_seq = 0;
  bool discards_results = false;
};

/// Both fields repeat the task's last event, which is where other rules read them.
struct Erase {
  TaskId failed_by = 0;
  TaskId successor = 0;
};

/// For a DONE task. The fields are those of its event.
struct TrackAcknowledgement {
  schema::EventType type = schema::EventType::EnvelopeRead;
  schema::AcknowledgementStatus status = schema::AcknowledgementStatus::none;
  Position tracking_at = 0;
  std::vector<std::uint64_t> keys;
  std::string message;
};

}  // namespace command

using Command =
    std::variant<command::Create, command::ReconcileStatus, command::Regulate, command::Unblock,
                 command::Block, command::FailUnstarted, command::Attempt, command::Progress,
                 command::MarkLongRunning, command::CompleteAttempt, command::Spawn, command::Delegate,
                 command::Join, command::Interrupt, command::Resubmit, command::Restart, command::Erase,
                 command::Checkpoint, command::Signal, command::StoreMdn, command::Resume,
                 command::TrackAcknowledgement, command::EndRetryWait>;

/// Whether the command may make its task DONE.
inline bool can_succeed(const Command& command) {
  const auto* outcome = std::get_if<command::CompleteAttempt>(&command);
  return outcome ? outcome->result == schema::ReportStatus::success
                 : std::holds_alternative<command::Join>(command);
}

/// Accompanies every command.
struct CommandContext {
  Timestamp now = 0;
  std::string by{by_server};
  /// The delivery queue that the task's partner has now.
  std::string queue;
  /// From 0 to 1.
  double jitter_sample = 0;
  /// The task's status if the command makes it DONE.
  schema::AcknowledgementStatus acknowledgement = schema::AcknowledgementStatus::none;
};

}  // namespace waybill
