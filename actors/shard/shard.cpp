#include "actors/shard/shard.hpp"

#include <algorithm>
#include <utility>

#include "actors/backpressure.hpp"
#include "actors/shard/admission/batch_queue.hpp"
#include "actors/shard/admission/commit_backlog.hpp"
#include "actors/shard/components.hpp"
#include "actors/shard/retention/redaction_writer.hpp"
#include "events/entity/precondition.hpp"

namespace waybill {
namespace {

/// How many tasks one kind of background work may handle between two commits.
constexpr std::size_t slice_tasks = 500;
/// While this much is unstored, a batch waits until the previous one is stored, so that no other commit
/// queues behind many of them.
constexpr std::size_t unstored_bytes_for_batches_max = 1 << 20;
/// While something waits for a wall-clock time, that clock is read this often, in case it has been set.
constexpr Millis wall_clock_check_ms = 1'000;

bool is_new_work(const Request& request) {
  if (const schema::SubmitT* submit = request.body.AsSubmit()) return !submit->is_admitted;
  return request.body.AsStoreChunk() || request.body.AsSignal() || request.body.AsPublish() ||
         request.body.AsReceive();
}

}  // namespace

class Shard::Impl : public ShardComponents {
 public:
  using ShardComponents::ShardComponents;

  void read_clock() { time = {context.node.clock.now(), context.node.clock.steady()}; }

  void load() {
    std::vector<Entity> stored_partners;
    state_store.for_each_entity([&](Entity entity) {
      switch (entity.subject) {
        case EntityType::partner:
          return stored_partners.push_back(std::move(entity));
        case EntityType::queue:
          return delivery_queues.load(std::move(entity));
        case EntityType::schedule:
          return schedules.load(std::move(entity));
        case EntityType::user:
        case EntityType::domain:
        case EntityType::service:
          return accounts.load(std::move(entity));
        case EntityType::alert_digest:
          return entity.alert_receipts ? alert_dispatcher.load_receipts(std::move(entity))
                                       : alerts.load(std::move(entity));
        case EntityType::source:
          return sources.load(std::move(entity));
        case EntityType::control_number:
          return acknowledgement_generator.load(entity);
      }
    });
    // Loading a partner can raise an alert, which needs all subscriptions.
    for (const Entity& partner : stored_partners)
      subscribers.set_subscriptions(partner, partner.partner->subscriptions);
    for (Entity& partner : stored_partners) partners.load(std::move(partner));
    inbound.unfinished_tasks = loader.load_tasks(time.now);
    uploads.load(state_store);
    acknowledgement_index.load();
  }

  /// Must precede every other frame that refers to a task, because the migration is planned without them.
  void enable_format(const std::vector<Member>& members) {
    if (log.read_enabled_format() >= commit_format) return;
    for (const Member& member : members) {
      if (member.format >= commit_format) continue;
      throw std::runtime_error(
          fmt::format("node {} reads only format {}, and the shard needs format {}; stop that node",
                      member.name, member.format, commit_format));
    }
    FormatMigration migration = context.node.plan_migration(context.id, context.head.number);
    schema::FormatBarrierT barrier;
    barrier.format = commit_format;
    barrier.format_1_digest = std::make_unique<schema::Hash>(to_stored_hash(migration.format_1_digest));
    append_redaction(log, {.removed = std::move(migration.obsolete_frames)},
                     [&] { log.append(FrameKind::format_barrier, barrier); });
  }

  /// Calls `reply`, now or once the commit is stored, unless something other than a RequestError is thrown.
  void handle_request(Request& request, ReplyHandler& reply, bool was_queued) {
    Reply result;
    const std::size_t unstored_bytes_before = log.unstored_bytes();
    try {
      if (schema::ClaimT* claim = request.body.AsClaim())
        return claims.add(request, std::move(*claim), reply);
      if (const schema::CancelClaimT* cancel = request.body.AsCancelClaim()) {
        claims.cancel(cancel->waiter);
        return std::exchange(reply, nullptr)({});
      }
      if (const schema::DescribeWaitsT* waits = request.body.AsDescribeWaits())
        return std::exchange(reply, nullptr)(dispatch_waits.handle_request(*waits));
      const schema::SubmitT* submit = request.body.AsSubmit();
      if (!was_queued && is_new_work(request)) check_backpressure(request.domain);
      if (!was_queued && submit && submit->tasks.size() > 1)
        return enqueue_batch(request, reply, submit->tasks.size(), estimate_memory_bytes(*submit));
      // All of a source's requests are queued, which keeps them in order.
      if (const schema::IngestT* ingest = request.body.AsIngest(); ingest && !was_queued)
        return enqueue_batch(request, reply, ingest->entries.size(), estimate_memory_bytes(*ingest));
      result = route_request(request);
      if (submit && submit->dry_run) return std::exchange(reply, nullptr)(std::move(result));
    } catch (const RequestError& error) {
      result = make_error_reply(error);
      // These state nothing about the journal, so they wait for no commit.
      if (error.kind == ErrorKind::overloaded || error.kind == ErrorKind::unavailable)
        return std::exchange(reply, nullptr)(std::move(result));
    }
    schedule_adapter.end_step();
    for (CommitBacklog* backlog : {&unstored_, &unapplied_})
      backlog->add(log.last_written(), request.domain, log.unstored_bytes() - unstored_bytes_before);
    if (request.body.AsReceive() && inbound.is_waiting_for_match(result))
      return inbound.waiting_replies.push_back({std::exchange(reply, nullptr), std::move(result)});
    log.defer_reply(std::exchange(reply, nullptr), std::move(result));
  }

  void handle_stored(const Commit& commit) {
    log.handle_stored(commit);
    if (is_previous_owner_fenced_ || log.last_stored() == context.head.number) return;
    // The previous owner could renew leases until this shard's first commit was stored.
    is_previous_owner_fenced_ = true;
    read_clock();
    attempts.renew_all_leases();
  }

  std::optional<Millis> process_pending_work() {
    std::vector<DispatchQueue*> visited_queues;
    read_clock();
    inbound.complete_unfinished_tasks();
    admit_batches();
    if (log.may_send()) {
      handle_deadlines();
      service_holds.reconcile_statuses(slice_tasks);
      reevaluator.reevaluate_tasks(slice_tasks);
      acknowledgements.handle_due_tasks(slice_tasks);
      inbound.complete_waiting_replies();
      alert_dispatcher.dispatch_due_alerts(slice_tasks);
      visited_queues = start_attempts();
      log.flush();
    }
    end_read_transactions();
    log.release_effects();

    tasks.passivate_idle_tasks();
    for (DispatchQueue* queue : visited_queues) queues.remove_if_unused(*queue);
    const CommitNumber applied = std::min(state_store.get_applied_commit(), log.last_stored());
    tasks.evict_applied(applied);
    index.evict_applied(applied);
    acknowledgement_index.evict_applied(applied);
    release_backlogs();
    end_read_transactions();
    return get_idle_time();
  }

  void end_read_transactions() {
    schedule_adapter.end_step();
    log.end_read_transaction();
    state_store.end_read_transaction();
  }

  BatchQueue batches;
  bool is_draining = false;

 private:
  Reply route_request(Request& request) {
    Reply reply;
    switch (request.body.type) {
      case schema::RequestBody::Submit:
        return submissions.handle_request(request, *request.body.AsSubmit());
      case schema::RequestBody::Publish:
        return publisher.publish_message(request.domain, *request.body.AsPublish()->message, request.by);
      case schema::RequestBody::Receive:
        return inbound.handle_request(request, *request.body.AsReceive());
      case schema::RequestBody::StoreChunk:
        return uploads.store_chunk(*request.body.AsStoreChunk());
      case schema::RequestBody::Reports:
        return reports.handle_request(request, *request.body.AsReports());
      case schema::RequestBody::Signal:
        return workflows.handle_signal(request, *request.body.AsSignal());
      case schema::RequestBody::ReceiveMdn:
        return mdn_waits.handle_mdn(request, *request.body.AsReceiveMdn());
      case schema::RequestBody::Act:
        return route_action(request, *request.body.AsAct());
      case schema::RequestBody::ChangeEntity:
        return route_change(request, *request.body.AsChangeEntity());
      case schema::RequestBody::Ingest:
        return sources.handle_request(request, *request.body.AsIngest(), is_overloaded(request.domain));
      case schema::RequestBody::DescribeSource:
        reply.source = std::make_unique<schema::SourceStatusT>(
            context.node.describe_source(request.body.AsDescribeSource()->source));
        return reply;
      case schema::RequestBody::ListWorkers:
        reply.workers = claims.list_workers(request.domain, request.body.AsListWorkers()->service);
        return reply;
      case schema::RequestBody::FindPartner:
        if (const DispatchQueue* queue =
                queues.find_partner(request.domain, request.body.AsFindPartner()->name)) {
          reply.entity = std::make_unique<Entity>();
          reply.entity->created_at = queue->partner->entity.created_at;
        }
        return reply;
      case schema::RequestBody::AbortOrphans:
        attempts.abort_orphans(*request.body.AsAbortOrphans());
        return reply;
      default:
        throw make_invalid_request("this node does not know that request; upgrade it");
    }
  }

  Reply route_action(const Request& request, const schema::ActT& act) {
    const auto append_audit_record = [&](Reply& reply) {
      if (!act.operation || act.dry_run) return;
      schema::OperationT operation = *act.operation;
      operation.at = time.now;
      operation.by = request.by;
      operation.domain = request.domain;
      operation.changed = reply.changed;
      reply.position = log.append(FrameKind::operation, operation, act.first_slice).position;
    };
    if (act.action == schema::Action::erase && !act.dry_run) uploads.expire_inherited();
    if (act.action == schema::Action::remove)
      return retention.remove_tasks(request, act, append_audit_record);
    if (act.action == schema::Action::erase) return retention.erase_tasks(request, act, append_audit_record);
    Reply reply = actions.handle_request(request, act);
    append_audit_record(reply);
    return reply;
  }

  /// Null if there is no entity with the type, domain and name of `key`.
  const Entity* find_entity(const Entity& key) {
    switch (key.subject) {
      case EntityType::partner: {
        const DispatchQueue* queue = queues.find_partner(key.domain, key.name);
        return queue ? &queue->partner->entity : nullptr;
      }
      case EntityType::queue:
        return delivery_queues.find(key.domain, key.name);
      case EntityType::schedule:
        return schedules.find(key.domain, key.name);
      default:
        return accounts.find(key);
    }
  }

  Reply route_change(const Request& request, schema::ChangeEntityT& change) {
    change.entity->domain = request.domain;
    check_preconditions(find_entity(*change.entity), *change.entity, {change.if_match, change.if_none_match});
    switch (change.entity->subject) {
      case EntityType::partner:
        return partners.handle_change(
            request, change,
            change.verb == ChangeType::remove
                ? schedules.find_schedule_for_partner(request.domain, change.entity->name)
                : "");
      case EntityType::queue:
        return delivery_queues.handle_change(request, change);
      case EntityType::schedule:
        return schedules.change(request.domain, request.by, change, time.now);
      case EntityType::alert_digest:
        alert_dispatcher.handle_change(change);
        return {};
      default:
        return accounts.handle_change(request, change);
    }
  }

  void release_backlogs() {
    unstored_.release_through(log.last_stored());
    unapplied_.release_through(state_store.get_applied_commit());
  }

  bool is_overloaded(const std::string& domain) {
    release_backlogs();
    return unstored_.quota().is_exceeded(domain) ||
           (state_store.lag_bytes() > view_lag_bytes_max && unapplied_.quota().is_exceeded(domain));
  }

  void check_backpressure(const std::string& domain) {
    if (is_overloaded(domain)) throw make_overloaded_error();
  }

  void enqueue_batch(Request& request, ReplyHandler& reply, std::size_t task_count, std::size_t bytes) {
    unstored_.quota().add(request.domain, bytes);
    batches.push({std::move(request), std::exchange(reply, nullptr), bytes, task_count});
  }

  bool can_admit_batch() const {
    return !batches.empty() &&
           (log.unstored_bytes() < unstored_bytes_for_batches_max || last_batch_commit_ <= log.last_stored());
  }

  void admit_batches() {
    for (std::size_t task_count = 0; task_count < slice_tasks && can_admit_batch(); batches.pop()) {
      BatchQueue::Batch& batch = batches.front();
      task_count += batch.task_count;
      unstored_.quota().subtract(batch.request.domain, batch.bytes);
      handle_request(batch.request, batch.reply, /*was_queued=*/true);
      last_batch_commit_ = log.last_written();
    }
  }

  void handle_deadlines() {
    if (is_previous_owner_fenced_) attempts.handle_due_leases(slice_tasks);
    uploads.remove_expired();
    accounts.release_expired_holds(slice_tasks);
    queueing.enqueue_due_tasks(slice_tasks);
    reevaluations.release_delayed(time.now);
    delivery_queues.start_due_drains(slice_tasks);
    schedules.fire_due(time.now, slice_tasks);
    schedule_adapter.end_step();
  }

  /// Returns the dispatch queues that it visited.
  std::vector<DispatchQueue*> start_attempts() {
    std::vector<DispatchQueue*> dirty_queues = queues.pop_dirty(time.now);
    const std::size_t tasks_per_queue =
        std::max<std::size_t>(slice_tasks / std::max<std::size_t>(dirty_queues.size(), 1), 16);
    for (DispatchQueue* queue : dirty_queues) {
      if (!queue->partner && !is_draining) dispatcher.dispatch_mdn_jobs(*queue, tasks_per_queue);
      if (!queue->partner) continue;
      partner_changes.check_certificates(*queue);
      if (queue->is_ordered()) reevaluator.unblock_first_delivery(*queue);
      if (!is_draining) dispatcher.dispatch_deliveries(*queue, tasks_per_queue);
      reconciler.reconcile_statuses(*queue, tasks_per_queue);
    }
    claims.serve(dirty_queues);
    return dirty_queues;
  }

  std::optional<Millis> get_idle_time() const {
    if (can_admit_batch()) return 0;
    if (log.has_commit_in_flight()) return std::nullopt;
    if (!reevaluations.empty() || queues.has_dirty()) return 0;
    if (const std::optional<Millis> delay = service_holds.get_next_slice_delay()) return delay;

    const auto& deadlines = leases.deadlines();
    Millis steady = std::min(
        {claims.get_next_deadline().value_or(never), uploads.get_next_expiry().value_or(never),
         log.get_check_deadline().value_or(never), deadlines.empty() ? never : deadlines.begin()->first});
    const Timestamp wall_clock = std::min(
        {queueing.get_next_due().value_or(never), reevaluations.get_next_delayed().value_or(never),
         queues.get_next_wakeup().value_or(never), delivery_queues.get_next_due().value_or(never),
         schedules.get_next_due().value_or(never), alerts.get_next_due().value_or(never),
         acknowledgements.get_next_due().value_or(never), accounts.get_next_hold_expiry().value_or(never)});
    if (wall_clock != never)
      steady = std::min(steady, time.steady + std::min(wall_clock - time.now, wall_clock_check_ms));
    return steady != never ? std::optional(std::max<Millis>(0, steady - time.steady)) : std::nullopt;
  }

  /// Its quota also counts the queued batches.
  CommitBacklog unstored_{unstored_bytes_max};
  CommitBacklog unapplied_{unapplied_bytes_max};
  CommitNumber last_batch_commit_ = 0;
  bool is_previous_owner_fenced_ = context.node.journal.is_exclusive();
};

Shard::Shard(const ShardContext& context, const std::vector<Member>& members)
    : impl_(std::make_unique<Impl>(context)) {
  impl_->read_clock();
  impl_->end_read_transactions();
  // No request is answered before this commit is stored, and it fences any earlier owner.
  if (!context.node.journal.is_exclusive()) impl_->log.append_bytes(FrameKind::owner, context.settings.name);
  impl_->enable_format(members);
  impl_->load();
  set_members(members);
  impl_->end_read_transactions();
}

Shard::~Shard() = default;

void Shard::handle_request(Request& request, ReplyHandler& reply) {
  impl_->read_clock();
  impl_->inbound.complete_unfinished_tasks();
  impl_->handle_request(request, reply, /*was_queued=*/false);
}

void Shard::handle_stored(const Commit& commit) { impl_->handle_stored(commit); }

void Shard::confirm_ownership(std::uint64_t check_id) { impl_->log.confirm_ownership(check_id); }

void Shard::set_members(const std::vector<Member>& members) {
  impl_->read_clock();
  // The active secret depends on the members.
  impl_->partners.reencrypt_all();
  impl_->dispatch_waits.set_members(members);
  impl_->schedules.set_members(members, impl_->time.now);
  impl_->schedule_adapter.end_step();
}

void Shard::update_service(const std::string& domain, const std::string& name) {
  impl_->service_holds.update_service(domain, name);
}

void Shard::drain() {
  impl_->is_draining = true;
  impl_->claims.drain_node(impl_->settings.name);
}

void Shard::end_claims() { impl_->claims.end_all(); }

void Shard::stop(const std::string& reason) {
  const RequestError error(ErrorKind::unavailable, "not_stored",
                           reason + "; the request may or may not have been stored");
  impl_->log.fail_pending_requests(error);
  for (const auto& [handler, reply] : std::exchange(impl_->inbound.waiting_replies, {}))
    handler(make_error_reply(error));
  for (BatchQueue& batches = impl_->batches; !batches.empty(); batches.pop()) {
    if (batches.front().reply) batches.front().reply(make_error_reply(error));
  }
  impl_->claims.end_all();
  impl_->end_read_transactions();
}

std::optional<Millis> Shard::process_pending_work() { return impl_->process_pending_work(); }

}  // namespace waybill
