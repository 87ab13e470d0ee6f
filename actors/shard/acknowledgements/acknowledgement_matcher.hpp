// Matches the verdicts in inbound documents to deliveries, whichever comes first, and stores the results.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "actors/shard/state/task_lifecycle.hpp"
#include "events/edi/tracking.hpp"

namespace waybill {

/// A DONE delivery or inbound task whose envelopes have been read.
struct TrackedTask {
  Task task;
  edi::Tracking tracking;

  TaskId id() const { return task.state.id; }
};

/// The progress in matching the verdicts of an inbound task.
struct InboundMatch {
  /// By key: no delivery up to this id is awaiting. It saves rescanning those that one document has answered.
  using AwaitingBounds = absl::flat_hash_map<std::uint64_t, TaskId>;

  TrackedTask inbound;
  std::size_t verdict_index = 0;
  AwaitingBounds bounds = {};
};

struct AcknowledgementMatcher {
  const ShardTime& time;
  CommitLog& log;
  TaskTable& tasks;
  const AcknowledgementIndex& index;
  TaskLifecycle& lifecycle;
  AlertDigests& alerts;

  /// Stores the delivery's first tracking.
  void add_delivery(const TrackedTask& delivery) const;
  /// Matches a slice of the verdicts. After the last, stores the inbound task's first tracking and returns
  /// true. Until then, no delivery may be added: it would not find the unmatched verdicts. A match that
  /// starts again after a crash adds no verdict twice.
  bool match_slice(InboundMatch& match) const;
  /// Takes the verdicts that one inbound document had before the delivery was DONE, or else marks the
  /// delivery overdue. Does nothing if neither applies.
  void handle_due_delivery(TaskId id) const;

 private:
  /// An event whose payload is stored.
  struct Update {
    const TrackedTask& tracked;
    command::TrackAcknowledgement command;
    std::string_view alert_type;
  };

  std::optional<TrackedTask> find_tracked_task(TaskId id) const;
  std::optional<TrackedTask> find_delivery(const edi::IndexKeys& keys, const edi::Verdict& verdict,
                                           InboundMatch::AwaitingBounds& bounds) const;
  /// Searches under `verdict_keys`, or under the keys of all the delivery's envelopes if that is empty.
  std::optional<TrackedTask> find_early_inbound(const TrackedTask& delivery,
                                                std::span<const std::uint64_t> verdict_keys = {}) const;

  /// Stores the payload, which may take several commits.
  Update prepare_update(const TrackedTask& tracked, EventType type, std::string_view message = {},
                        std::string_view alert = {}) const;
  /// `rejection` is the verdict that has rejected one of the delivery's envelopes anew, if one has.
  Update prepare_acknowledged(const TrackedTask& delivery, const edi::Verdict* rejection) const;
  /// `verdict_keys` limits the search for early verdicts, as in `find_early_inbound`.
  void store_update(Update update, std::span<const std::uint64_t> verdict_keys = {}) const;
};

}  // namespace waybill
