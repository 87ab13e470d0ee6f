#include "tests/simulation/partition_audit.hpp"

#include <algorithm>

namespace waybill::simulation {
namespace {

/// Exceeds the delay after which a claim retries an unavailable shard.
constexpr Millis claim_wakeup_timeout_ms = 600;

}  // namespace

void PartitionAudit::check_commit(const Commit& commit) {
  commit.for_each_frame([&](const Frame& frame) {
    if (frame.kind != FrameKind::event) return;
    const auto& event = get_root<schema::Event>(frame.body);
    const TaskRecord& task = history_.tasks.at(parse_stored_id(event.task()));
    if (event.type() == EventType::Created) check_placement(task);
    if (!history_.partitioned_services.contains(task.queue->name.service)) return;
    if (event.type() == EventType::Attempted) {
      check_mediation(task);
      const ClaimId id(task.domain(), to_view(event.worker()), to_view(event.claim_id()));
      if (const auto claim = claims_.find(id); claim != claims_.end())
        claim->second.lease_ends[{task.state.id, event.seq()}] = event.at() + event.lease_ms();
    }
    if (is_returned_by_node(event)) {
      const auto attempt = std::ranges::find(task.attempts, commit.number(), &AttemptRecord::end_commit);
      if (attempt != task.attempts.end()) record_disposal(std::string(to_view(event.by())), attempt->token);
    }
    world_.require(!to_view(event.message()).starts_with("lease expired") ||
                       !omitted_attempts_.contains({task.state.id, event.attempt_seq()}),
                   "an attempt of {} was orphaned by a repeated claim", task.name());
  });
}

void PartitionAudit::check_placement(const TaskRecord& task) {
  const schema::TaskSpec& spec = task.spec();
  const ShardId shard = get_task_shard(task.state.id);
  world_.require(history_.get_placement(task.domain()).get_service_shards(to_view(spec.service()))[shard],
                 "{} is in shard {}, which its placement excludes", task.name(), shard);
  world_.require(!task.parent || get_task_shard(task.parent->state.id) == shard,
                 "{} is not in the shard of its parent", task.name());
  if (!spec.after()) return;
  for (const flatbuffers::String* dependency : *spec.after()) {
    world_.require(get_task_shard(parse_stored_id(dependency)) == shard,
                   "{} is not in the shard of its dependency {}", task.name(), to_view(dependency));
  }
}

/// JournalAudit checks the order within each shard.
void PartitionAudit::check_mediation(const TaskRecord& task) {
  if (task.mediation_key.empty()) return;
  for (const auto& [id, other] : history_.tasks) {
    if (get_task_shard(id) == get_task_shard(task.state.id) || other.domain() != task.domain() ||
        other.queue->name.service != task.queue->name.service ||
        to_view(other.spec().mediation_key()) != to_view(task.spec().mediation_key()))
      continue;
    world_.require(!other.state.attempt_seq && (id > task.state.id || !other.is_unfinished()),
                   "{} overlaps or overtakes {}, which has its mediation key in another shard", task.name(),
                   other.name());
  }
}

void PartitionAudit::record_request(const Request& request) {
  const schema::ClaimT* claim = request.body.AsClaim();
  if (!claim || claim->services.empty() || !history_.partitioned_services.contains(claim->services.front()))
    return;
  const ClaimId id(request.domain, claim->worker, claim->claim_id);
  pending_claims_[request.by] = {id, claim->services.front()};
  if (claim->claim_id.empty()) return;
  ClaimRecord& record = claims_.try_emplace(id, outage_step_count_).first->second;
  record.is_exempt |= ++record.pending_count > 1;
}

void PartitionAudit::record_peer_failure(const std::string& by) {
  const auto pending = pending_claims_.find(by);
  if (pending == pending_claims_.end()) return;
  ++pending->second.peer_failure_count;
  if (const auto claim = claims_.find(pending->second.id); claim != claims_.end())
    claim->second.is_exempt = true;
}

void PartitionAudit::record_disposal(const std::string& by, std::uint64_t token) {
  world_.require(disposed_attempts_.emplace(by, token).second,
                 "claim {} both delivered an attempt and returned it as unstarted", by);
}

void PartitionAudit::check_reply(const Request& request, const Reply& reply) {
  for (const auto& attempt : reply.attempts) record_disposal(request.by, attempt->token);
  const auto pending = pending_claims_.extract(request.by);
  const auto claim = pending ? claims_.find(pending.mapped().id) : claims_.end();
  if (claim == claims_.end()) return;
  ClaimRecord& record = claim->second;
  --record.pending_count;
  if (reply.problem || record.is_exempt || record.outage_step_count != outage_step_count_ ||
      world_.last_wall_clock_step())
    return;
  for (const auto& [attempt, lease_end] : record.lease_ends) {
    const auto& [task, seq] = attempt;
    const bool is_running =
        history_.tasks.at(task).state.attempt_seq == seq && world_.clock.now() < lease_end;
    if (is_running && !std::ranges::contains(reply.attempts, task, &schema::AttemptT::task))
      omitted_attempts_.insert(attempt);
  }
}

void PartitionAudit::check_step(bool are_all_shards_reachable) {
  outage_step_count_ += !are_all_shards_reachable;
  if (!are_all_shards_reachable || !world_.is_idle()) return;
  for (const auto& [by, claim] : pending_claims_) {
    if (const TaskRecord* task = claim.is_check_scheduled ? nullptr : find_claimable_task(claim))
      schedule_waiting_check(by, *task);
  }
}

const TaskRecord* PartitionAudit::find_claimable_task(const PendingClaim& claim) const {
  for (const auto& [id, task] : history_.tasks) {
    // A resubmitted job may avoid a worker, and an agent has no attempts.
    if (task.is_unfinished() && task.state.run_state == RunState::QUEUED &&
        task.state.next_attempt_at <= world_.clock.now() && task.queue->name.service == claim.service &&
        task.state.status != Status::HELD && task.domain() == std::get<0>(claim.id) &&
        !task.spec().resubmitted_from() && !task.spec().steps())
      return &task;
  }
  return nullptr;
}

void PartitionAudit::schedule_waiting_check(const std::string& by, const TaskRecord& task) {
  PendingClaim& claim = pending_claims_.at(by);
  claim.is_check_scheduled = true;
  world_.schedule_timer(
      claim_wakeup_timeout_ms,
      [this, by, &task, seq = task.state.seq, failure_count = outage_step_count_ + claim.peer_failure_count] {
        const auto pending = pending_claims_.find(by);
        if (pending == pending_claims_.end()) return;
        pending->second.is_check_scheduled = false;
        const bool has_new_fault = outage_step_count_ + pending->second.peer_failure_count != failure_count ||
                                   world_.last_wall_clock_step();
        world_.require(has_new_fault || !world_.is_idle() || task.state.seq != seq,
                       "claim {} keeps waiting although {} is ready", by, task.name());
      });
}

}  // namespace waybill::simulation
