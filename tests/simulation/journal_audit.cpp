#include "tests/simulation/journal_audit.hpp"

#include <algorithm>

#include "events/commit/position_set.hpp"
#include "events/task/task_frames.hpp"
#include "events/task/workflow_entries.hpp"

namespace waybill::simulation {
namespace {

/// The cause of a failed attempt at the partner's own url. `document` for any other event.
schema::FailureCause get_expected_cause(const TaskRecord& task, const schema::Event& event) {
  using enum schema::FailureCause;
  if (event.type() != EventType::Failed || !event.attempt_seq() || !task.is_delivery()) return document;
  const AttemptRecord& attempt = task.attempts.back();
  if (!attempt.incarnation || event.report() == schema::ReportStatus::not_started) return document;
  if (event.report() == schema::ReportStatus::none) return unavailable;
  const bool was_stale_session = task.state.outcome && task.outcome_cause == stale_session;
  return pick_failure_cause(attempt.token) == stale_session && was_stale_session
             ? unavailable
             : pick_failure_cause(attempt.token);
}

/// Whether the task or any of its successors has ever been DONE.
bool was_done(const History& history, TaskId id) {
  const TaskRecord& task = history.tasks.at(id);
  return std::ranges::count(task.versions, Status::DONE, &TaskState::status) ||
         (task.successor && was_done(history, task.successor));
}

}  // namespace

void JournalAudit::store(const CommitPtr& commit) {
  const ShardId shard = commit->shard();
  history_.commits[shard].push_back(commit);
  world_.trace("commit {} of shard {} by {}", commit->number(), shard, commit->header().writer());
  bool has_redaction = false;
  commit->for_each_frame([&](const Frame& frame) {
    if (!world_.failure.empty()) return;
    if (frame.kind == FrameKind::event) {
      const auto& event = get_root<schema::Event>(frame.body);
      check_event(event, frame.previous);
      if (!world_.failure.empty()) return;
      history_.fold(shard, frame);
      TaskRecord& task = history_.tasks.at(parse_stored_id(event.task()));
      check_workflow_event(task, event);
      if (event.type() == EventType::Created) check_creation(task);
      return check_admission(task);
    }
    if (frame.kind == FrameKind::change) {
      const auto& change = get_root<schema::Change>(frame.body);
      world_.trace("  {} {} by {}", EnumNameVerb(change.verb()), to_view(change.entity()->name()),
                   to_view(change.by()));
      record_author(to_view(change.by()));
    } else if (frame.kind == FrameKind::redaction) {
      const auto redaction = unpack<schema::Redaction>(frame.body);
      redacted_[shard].append_range(redaction.removed);
      for (const Position position : redaction.erased) redacted_[shard].emplace_back(position, position + 1);
      has_redaction = true;
    } else if (frame.kind == FrameKind::removal) {
      const auto& removal = get_root<schema::Removal>(frame.body);
      record_author(to_view(removal.by()));
      for (const TaskId id : *removal.tasks()) check_removal(history_.tasks.at(id));
    }
    history_.fold(shard, frame);
  });
  world_.require(successors_.empty(), "a successor is not in the commit that stops its task");
  if (has_redaction && world_.failure.empty()) check_redacted_frames(shard);
}

void JournalAudit::check_redacted_frames(ShardId shard) {
  const PositionSet redacted(redacted_[shard]);
  std::set<Position> needed;
  std::map<Position, std::string> obsolete;
  for (const auto& [id, task] : history_.tasks) {
    if (get_task_shard(id) != shard) continue;
    for_each_task_frame(history_, task.state, [&](const Frame& frame, Position) {
      const bool is_redacted = redacted.contains({frame.position, frame.position + 1});
      if (!task.removal_commit && !task.state.is_erased) {
        world_.require(!is_redacted, "a frame of {} was erased or removed with another task", task.name());
        needed.insert(frame.position);
      } else if (!is_redacted && frame.slot != SlotContent::none) {
        obsolete[frame.position] = task.name();
      }
    });
  }
  for (const auto& [position, name] : obsolete)
    world_.require(needed.contains(position), "data of {} outlasts its erasure or removal", name);
}

void JournalAudit::forbid(const std::string& by) {
  forbidden_.insert(by);
  if (has_written(by)) record_author(by);
}

void JournalAudit::record_author(std::string_view by) {
  authors_.emplace(by);
  world_.require(!forbidden_.contains(by), "request {} was rejected but stored", by);
}

void JournalAudit::check_event(const schema::Event& event, Position previous) {
  const std::string_view name = to_view(event.task());
  const EventType type = event.type();
  world_.trace("  {}/{} {} {} {} {}{} by {} {}", name, event.seq(), EnumNameEventType(type),
               get_status_name(event.status()), EnumNameRunState(event.run_state()), to_view(event.service()),
               to_view(event.partner()), to_view(event.by()), to_view(event.message()));
  record_author(to_view(event.by()));
  const TaskRecord* task = history_.find(parse_stored_id(event.task()));
  const TaskState before = task ? task->state : TaskState{};
  world_.require(event.seq() == before.seq + 1 && previous == before.last && !(task && task->removal_commit),
                 "{}/{} does not follow from the replayed state", name, event.seq());
  if (!task || !world_.failure.empty()) return;

  world_.require(is_final(before.status) == (type == EventType::Restarted || type == EventType::Erased ||
                                             is_tracking_event(type)) &&
                     !before.is_erased,
                 "{} was {} and got {}", name, get_status_name(before.status), EnumNameEventType(type));
  const bool ends_attempt =
      before.attempt_seq && (!is_active(event.status()) || type == EventType::Delegated);
  world_.require(event.attempt_seq() == (ends_attempt ? before.attempt_seq : 0),
                 "{}/{} has an attempt_seq that does not match the running attempt", name, event.seq());

  const Entity* partner = task->queue->partner->latest();
  const bool is_retried = (type == EventType::Failed || type == EventType::Aborted) && !event.final();
  using enum schema::FailureCause;
  const schema::FailureCause cause = get_expected_cause(*task, event);
  world_.require(event.cause() == cause, "{}/{} has the wrong cause", name, event.seq());
  world_.require(cause != uncertain || !is_retried, "{} is repeated after an uncertain outcome", name);
  const bool is_exempt = cause == throttled || cause == gone || cause == stale_session;
  const bool counts_for_breaker = partner && partner->partner->breaker && cause == unavailable;
  // A breaker may exempt an outage from the retry limit, and must do so while it holds the partner.
  const bool is_retry_exempt =
      is_exempt ||
      (counts_for_breaker && (partner->runtime_state->held_by_breaker || event.retries() == before.retries));
  const std::uint32_t retries = type == EventType::Restarted || type == EventType::Checkpointed
                                    ? 0
                                    : before.retries + (is_retried && !is_retry_exempt);
  world_.require(event.retries() == retries && retries <= task->retry().limit,
                 "{}/{} has {} retries, after {}", name, event.seq(), event.retries(), before.retries);

  if (type == EventType::Attempted && !event.is_inbound()) check_start(*task, event);
  if (type == EventType::Resubmitted) successors_.insert(parse_stored_id(event.other_task()));
  if (ends_attempt) check_outcome(*task, event);
  if (type == EventType::Succeeded) {
    world_.require(std::ranges::none_of(task->children, &TaskRecord::is_unfinished),
                   "{} is DONE before its children have ended", name);
    for (const TaskRecord* child : task->children) {
      const bool counts =
          child->spec().is_step() || get_end_position(history_, child->state) > task->start_of_run;
      world_.require(!counts || child->spec().awaited() || !has_failed(child->state),
                     "{} is DONE although its child {} failed", name, child->name());
    }
  }
}

void JournalAudit::check_creation(const TaskRecord& task) {
  const schema::TaskSpec& spec = task.spec();
  if (world_.tracing) {
    world_.trace("    parent {}, key {}, after {}, steps {}, from {}", to_view(spec.parent()),
                 task.mediation_key, spec.after() ? to_view(spec.after()->Get(0)) : "", spec.steps(),
                 to_view(spec.resubmitted_from()));
  }
  if (successors_.erase(task.state.id)) return;
  world_.require(!task.parent || task.parent->is_unfinished(), "{} is the child of a task that has ended",
                 to_view(task.creation().task()));
  for (const auto& [id, other] : history_.tasks) {
    if (task.idempotency_key.empty() || &other == &task || other.removal_commit || other.state.is_erased)
      continue;
    world_.require(other.idempotency_key != task.idempotency_key, "two tasks have the idempotency key {}",
                   task.idempotency_key);
  }

  if (!spec.schedule()) return;
  const Entity& schedule =
      *history_.get_entity(EntityType::schedule, task.domain(), to_view(spec.schedule())).latest();
  const std::optional<TaskId> last = parse_id(schedule.runtime_state->last_task);
  if (last && !schedule.schedule->overlap && !history_.tasks.at(*last).removal_commit) {
    world_.require(!history_.get_last_successor(*last).is_unfinished(), "runs of schedule {} overlap",
                   schedule.name);
  }
  world_.require(
      !spec.run_at() || runs_.emplace(task.domain(), to_view(spec.schedule()), *spec.run_at()).second,
      "schedule {} created two tasks for one due time", schedule.name);
}

void JournalAudit::check_start(const TaskRecord& task, const schema::Event& event) {
  const std::string_view name = to_view(event.task());
  world_.require(task.state.run_state == RunState::QUEUED, "{} was attempted while it was {}", name,
                 EnumNameRunState(task.state.run_state));
  world_.require(!task.state.keeps_result, "{} repeats work whose result was kept", name);
  const bool is_drained = event.queue() && task.state.attempted;
  world_.require(is_drained || event.at() + world_.total_backward_step() >= task.state.next_attempt_at,
                 "{} was attempted early", name);
  world_.require(!task.spec().target_node() || to_view(task.spec().target_node()) == to_view(event.node()),
                 "{} was dispatched by the wrong node", name);
  world_.require(task.is_delivery() || task.state.status != Status::HELD, "{} was attempted while HELD",
                 name);
  check_limits(task, event);
}

void JournalAudit::check_limits(const TaskRecord& task, const schema::Event& event) {
  const std::string_view name = to_view(event.task());
  const QueueRecord& queue = *task.queue;
  std::uint32_t concurrency = 0;
  const schema::RateT* rate = nullptr;
  if (const Entity* partner = queue.partner->latest()) {
    world_.require(!partner->runtime_state->held || partner->runtime_state->held_by_breaker,
                   "{} was attempted while its partner was held", name);
    world_.require(event.at() >= partner->runtime_state->paused_until,
                   "{} was attempted while its partner was paused", name);
    for (const TaskRecord* other : queue.tasks) {
      world_.require(
          !partner->partner->ordered || !other->is_unfinished() || other->state.order >= task.state.order,
          "{} overtook {} at an ordered partner", name, to_view(other->creation().task()));
    }
    concurrency = partner->partner->ordered ? 1 : partner->partner->concurrency;
    rate = partner->partner->rate.get();
  } else if (const auto service = settings_.services.find(queue.name.service);
             service != settings_.services.end()) {
    concurrency = service->second.concurrency;
    rate = service->second.rate.get();
    const std::string_view key = to_view(task.spec().fairness_key());
    const auto key_running_count = std::ranges::count_if(queue.tasks, [&](auto* other) {
      return other->state.attempt_seq && to_view(other->spec().fairness_key()) == key;
    });
    const std::uint32_t key_limit = service->second.concurrency_per_key;
    world_.require(key.empty() || !key_limit || key_running_count < key_limit,
                   "{} exceeded the concurrency_per_key of its service", name);
  }

  const auto running_count =
      std::ranges::count_if(queue.tasks, [](auto* other) { return other->state.attempt_seq; });
  world_.require(!concurrency || running_count < concurrency,
                 "{} exceeded the concurrency limit of its queue", name);
  if (!rate || world_.last_wall_clock_step() || queue.starts.size() < rate->limit) return;
  world_.require(event.at() - queue.starts.end()[-std::ptrdiff_t{rate->limit}].at >= rate->per_ms,
                 "{} exceeded the rate limit of its queue", name);
}

void JournalAudit::check_outcome(const TaskRecord& task, const schema::Event& event) {
  const AttemptRecord& attempt = task.attempts.back();
  const std::string_view name = to_view(event.task());
  const std::string_view message = to_view(event.message());
  if (is_returned_by_node(event)) return;
  world_.require(event.report() == schema::ReportStatus::none || parse_id(message) == attempt.token,
                 "{} took its outcome from another attempt's report", name);
  world_.require(
      !message.starts_with("lease expired") || world_.clock.steady() >= attempt.renewed_at + attempt.lease_ms,
      "the lease of {} expired although it was renewed", name);
}

void JournalAudit::check_workflow_event(TaskRecord& task, const schema::Event& event) {
  if (event.type() == EventType::Created) return;
  if (event.type() == EventType::Restarted) task.checkpoints.clear();
  const TaskState& before = task.versions.end()[-2];
  world_.require(
      !before.is_suspended || task.state.is_suspended || event.type() != EventType::Released ||
          (before.next_attempt_at && event.at() + world_.total_backward_step() >= before.next_attempt_at),
      "{} was resumed early", task.name());
  if (const std::optional<WorkflowEntry> entry =
          read_stored_entry(history_, task.state.id, task.state.last)) {
    const bool is_signal = entry->type == schema::EntryType::signal;
    world_.require(is_signal ? task.signal_keys.insert(entry->idempotency_key).second
                             : task.checkpoints.emplace(entry->name, entry->wait).second,
                   "{} has its entry {} twice", task.name(), entry->name);
  }
  // The simulated workflow waits for a signal only if it has seen none.
  world_.require(!task.state.is_suspended || task.signal_keys.empty() ||
                     read_suspension(history_, task.state).signals.empty(),
                 "{} is suspended although its signal has arrived", task.name());
}

void JournalAudit::check_admission(const TaskRecord& task) {
  const TaskState* before = task.versions.size() > 1 ? &task.versions.end()[-2] : nullptr;
  const bool was_not_admitted = !before || is_final(before->status) ||
                                (before->run_state == RunState::MEDIATING && !before->is_suspended);
  if (!was_not_admitted || task.state.run_state != RunState::QUEUED) return;

  // If the partner is or was ordered, its order takes precedence over the mediation sequence.
  const bool is_ordered_by_key = std::ranges::none_of(task.queue->partner->versions, [](const auto& version) {
    return version.second && version.second->partner->ordered;
  });
  for (const auto& [id, other] : history_.tasks) {
    if (task.mediation_key.empty() || other.mediation_key != task.mediation_key) continue;
    if (&other == &task || !other.is_unfinished()) continue;
    world_.require(other.state.run_state == RunState::MEDIATING && !other.state.is_suspended &&
                       (!is_ordered_by_key || other.state.mediation_sequence > task.state.mediation_sequence),
                   "{} acquired its mediation key before {}", task.name(), other.name());
  }

  if (!task.spec().after() || task.state.attempted) return;
  for (const flatbuffers::String* dependency : *task.spec().after()) {
    world_.require(was_done(history_, parse_stored_id(dependency)), "{} was unblocked before {} was DONE",
                   task.name(), to_view(dependency));
  }
}

void JournalAudit::check_removal(const TaskRecord& task) {
  const std::string name = task.name();
  world_.trace("  {} is removed", name);
  bool is_needed = task.is_unfinished() || std::ranges::any_of(task.children, &TaskRecord::is_unfinished);
  for (const auto& [id, other] : history_.tasks) {
    // An agent has no attempts. One that keeps its result has begun, and no longer waits for its
    // dependencies.
    const bool has_begun = other.state.attempted || other.state.keeps_result;
    if (!other.is_unfinished() || has_begun || !other.spec().after()) continue;
    for (const flatbuffers::String* dependency : *other.spec().after())
      is_needed |= to_view(dependency) == name;
  }
  world_.require(!is_needed, "{} was removed while it was unfinished or referenced", name);
}

}  // namespace waybill::simulation
