// The authoritative journal of a simulation, replayed so that it can be read as of any commit.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "events/account/placement.hpp"
#include "events/state_store/state_store.hpp"
#include "events/support/secret_keyring.hpp"
#include "events/task/task.hpp"

namespace waybill::simulation {

inline const auto keyring =
    std::make_shared<const Keyring>(std::vector<std::string>{"new secret", "old secret"});

/// Half of the failures have a cause that the breaker counts.
constexpr schema::FailureCause pick_failure_cause(std::uint64_t token) {
  using enum schema::FailureCause;
  constexpr std::array other_causes{document,  document, document,      uncertain,
                                    throttled, gone,     stale_session, stale_session};
  return token % 2 ? unavailable : other_causes[token / 2 % other_causes.size()];
}

/// Whether `event` follows from a node's own `returned` report. Only those have no message, because simulated
/// workers and executors put the attempt's token there. The event is Interrupted or Resubmitted, instead of
/// Returned, if the task has a pending interrupt.
inline bool is_returned_by_node(const schema::Event& event) {
  return event.report() == schema::ReportStatus::returned && to_view(event.message()).empty();
}

/// Indexed by EventType.
using EventCounts = std::array<std::uint64_t, static_cast<std::size_t>(EventType::MAX) + 1>;

struct AttemptRecord {
  std::uint64_t token = 0;
  std::uint64_t incarnation = 0;
  std::string node;
  Millis lease_ms = 0;
  /// 0 while the attempt is running.
  CommitNumber end_commit = 0;
  schema::ReportStatus report = schema::ReportStatus::none;

  /// `started` and `renewed_at` record what the executor observed; they are not in the journal.
  bool started = false;
  Millis renewed_at = 0;
};

struct TaskRecord;

struct EntityRecord {
  /// A null version marks a removal.
  std::vector<std::pair<CommitNumber, std::unique_ptr<Entity>>> versions;
  ShardId shard = 0;

  const Entity* latest() const { return versions.empty() ? nullptr : versions.back().second.get(); }
};

struct QueueRecord {
  struct Start {
    Timestamp at, counted_until;
    CommitNumber commit;
  };

  QueueKey name;
  ShardId shard = 0;
  /// Has no versions if this is a service's queue.
  const EntityRecord* partner = nullptr;
  std::vector<const TaskRecord*> tasks;
  std::vector<Start> starts;
};

struct TaskRecord : Task {
  /// The state after each event and log chunk.
  std::vector<TaskState> versions;
  CommitNumber removal_commit = 0;
  std::vector<AttemptRecord> attempts;

  QueueRecord* queue = nullptr;
  const TaskRecord* parent = nullptr;
  std::vector<const TaskRecord*> children;
  TaskId successor = 0;
  /// `failed_by` is from the latest event, and `outcome_cause` from the latest outcome.
  TaskId failed_by = 0;
  schema::FailureCause outcome_cause = schema::FailureCause::document;
  /// The position of the latest Restarted event that does not keep the task's result.
  Position start_of_run = 0;
  /// Scoped keys; empty if unset. `mediation_key` is also scoped to the shard.
  std::string idempotency_key, mediation_key;
  /// The idempotency keys of its signals, and the names and timer numbers of the checkpoints since its
  /// restart.
  std::set<std::string> signal_keys;
  std::set<std::pair<std::string, std::uint32_t>> checkpoints;

  std::string name() const { return format_id(state.id); }
  bool is_unfinished() const { return !is_final(state.status); }
  /// Returns null if the task did not exist at `commit`.
  const TaskState* get_state_at(CommitNumber commit) const;
  AttemptRecord* find_attempt(std::uint64_t token);
};

class History final : public FrameSource {
 public:
  explicit History(ShardId shard_count) : commits(shard_count) {}

  /// Call for each frame of the shard's newest commit, in order.
  void fold(ShardId shard, const Frame& frame);

  Placement get_placement(std::string_view domain) const;
  ShardHead head(ShardId shard) const;
  Frame read_frame(ShardId shard, Position position) override;
  TaskRecord* find(TaskId id);
  /// Follows resubmissions from `id`. Returns the task itself if it has no successor.
  const TaskRecord& get_last_successor(TaskId id) const;
  EntityRecord& get_entity(EntityType subject, std::string_view domain, std::string_view name);

  std::vector<std::vector<CommitPtr>> commits;
  std::map<TaskId, TaskRecord> tasks;
  std::map<std::tuple<std::string, std::string, std::string, ShardId>, QueueRecord> queues;
  std::map<std::tuple<EntityType, std::string, std::string>, EntityRecord> entities;
  EventCounts event_counts{};
  /// The same in every domain.
  decltype(Placement::services) partitioned_services;

 private:
  void fold_event(ShardId shard, const Frame& frame);
  void fold_change(ShardId shard, const Frame& frame);
  void index_task(ShardId shard, TaskRecord& task);
};

/// Returns the frame at `position`. Throws a corruption error if `commits` ends before it.
Frame read_frame_from(const std::vector<CommitPtr>& commits, Position position);

}  // namespace waybill::simulation
