#include "tests/simulation/history.hpp"

#include <algorithm>

#include "events/task/attempt_token.hpp"
#include "events/task/decide.hpp"
#include "events/task/removal_events.hpp"

namespace waybill::simulation {

const TaskState* TaskRecord::get_state_at(CommitNumber commit) const {
  if (removal_commit && removal_commit <= commit) return nullptr;
  const auto version = std::find_if(versions.rbegin(), versions.rend(), [&](const TaskState& candidate) {
    return get_commit_number(std::max(candidate.last, candidate.last_log_chunk)) <= commit;
  });
  return version == versions.rend() ? nullptr : &*version;
}

AttemptRecord* TaskRecord::find_attempt(std::uint64_t token) {
  const auto found = std::ranges::find(attempts, token, &AttemptRecord::token);
  return found == attempts.end() ? nullptr : &*found;
}

void History::fold(ShardId shard, const Frame& frame) {
  if (frame.kind == FrameKind::event) return fold_event(shard, frame);
  if (frame.kind == FrameKind::change) return fold_change(shard, frame);
  if (frame.kind == FrameKind::log_chunk) {
    TaskRecord& task = tasks.at(get_root<schema::LogChunk>(frame.body).task());
    apply_log_chunk(task.state, frame.position);
    task.versions.push_back(task.state);
  } else if (frame.kind == FrameKind::removal) {
    for_each_event(frame, [&](const Frame& event) {
      ++event_counts.at(static_cast<std::size_t>(get_root<schema::Event>(event.body).type()));
    });
    for (const TaskId id : *get_root<schema::Removal>(frame.body).tasks()) {
      tasks.at(id).removal_commit = get_commit_number(frame.position);
    }
  }
}

void History::fold_event(ShardId shard, const Frame& frame) {
  const auto& event = get_root<schema::Event>(frame.body);
  const CommitNumber commit = get_commit_number(frame.position);
  TaskRecord& task = tasks[parse_stored_id(event.task())];
  apply(task.state, event, frame.position);
  task.versions.push_back(task.state);
  ++event_counts.at(static_cast<std::size_t>(event.type()));

  if (event.type() == EventType::Created) {
    task.created = frame.body;
    index_task(shard, task);
  } else if (event.type() == EventType::Attempted) {
    task.attempts.push_back({compute_attempt_token(task.state.id, event.seq(), keyring->token_keys()[0]),
                             event.incarnation(), std::string(to_view(event.node())), event.lease_ms()});
    task.queue->starts.push_back({event.at(), event.counted_until(), commit});
  } else if (event.attempt_seq()) {
    task.attempts.back().end_commit = commit;
    task.attempts.back().report = event.report();
  }
  task.failed_by = parse_stored_id(event.failed_by());
  if (task.state.outcome == frame.position) task.outcome_cause = event.cause();
  if (event.type() == EventType::Restarted && !event.keeps_result()) task.start_of_run = frame.position;
  if (event.type() == EventType::Resubmitted) task.successor = parse_stored_id(event.other_task());
}

void History::index_task(ShardId shard, TaskRecord& task) {
  const schema::TaskSpec& spec = task.spec();
  const QueueKey name{std::string(task.domain()), std::string(to_view(spec.service())),
                      std::string(to_view(spec.partner()))};
  const auto [queue, is_new] = queues.try_emplace({name.domain, name.service, name.partner, shard});
  if (is_new) queue->second = {name, shard, &get_entity(EntityType::partner, name.domain, name.partner)};
  task.queue = &queue->second;
  task.queue->tasks.push_back(&task);

  if (TaskRecord* parent = find(parse_stored_id(spec.parent()))) {
    task.parent = parent;
    parent->children.push_back(&task);
  }
  const std::string_view mediation_key = to_view(spec.mediation_key());
  if (spec.mediation_key())
    task.mediation_key = make_scoped_key(name.domain, name.partner, mediation_key, std::to_string(shard));
  if (spec.idempotency_key()) {
    task.idempotency_key =
        make_scoped_key(name.domain, name.partner, mediation_key, to_view(spec.idempotency_key()));
  }
}

void History::fold_change(ShardId shard, const Frame& frame) {
  const auto change = unpack<schema::Change>(frame.body);
  EntityRecord& record = get_entity(change.entity->subject, change.entity->domain, change.entity->name);
  record.shard = shard;
  std::unique_ptr<Entity> after;
  if (change.verb != ChangeType::remove) {
    after = record.latest() ? std::make_unique<Entity>(*record.latest()) : std::make_unique<Entity>();
    apply(*after, change);
  }
  record.versions.emplace_back(get_commit_number(frame.position), std::move(after));
}

Placement History::get_placement(std::string_view domain) const {
  const auto shard_count = static_cast<ShardId>(commits.size());
  return {shard_count, hash_domain_to_shard(domain, shard_count), partitioned_services};
}

ShardHead History::head(ShardId shard) const {
  return commits[shard].empty() ? ShardHead{} : commits[shard].back()->head();
}

Frame History::read_frame(ShardId shard, Position position) {
  return read_frame_from(commits[shard], position);
}

TaskRecord* History::find(TaskId id) {
  const auto found = tasks.find(id);
  return found == tasks.end() ? nullptr : &found->second;
}

const TaskRecord& History::get_last_successor(TaskId id) const {
  const TaskRecord& task = tasks.at(id);
  return task.successor ? get_last_successor(task.successor) : task;
}

EntityRecord& History::get_entity(EntityType subject, std::string_view domain, std::string_view name) {
  return entities[{subject, std::string(domain), std::string(name)}];
}

Frame read_frame_from(const std::vector<CommitPtr>& commits, Position position) {
  if (get_commit_number(position) - 1 >= commits.size())
    throw CorruptionError("a frame was read before it was stored");
  return parse_frame(commits[get_commit_number(position) - 1]->bytes().substr(get_byte_offset(position)),
                     position);
}

}  // namespace waybill::simulation
