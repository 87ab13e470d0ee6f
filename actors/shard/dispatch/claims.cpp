#include "actors/shard/dispatch/claims.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "actors/shard/dispatch/next_task.hpp"

namespace waybill {
namespace {

/// A claim gets no more attempts once its payloads reach this size.
constexpr std::size_t claim_payload_bytes_max = 8 << 20;
/// A resubmitted job avoids its last worker if another worker has claimed within this time.
constexpr Millis other_worker_timeout_ms = 5'000;

/// Further workers are notified after this delay, in case the notified ones do not claim.
constexpr Millis notification_retry_ms = 20;

/// An empty `domain` is every domain.
std::string make_service_source(std::string_view domain, std::string_view service) {
  return std::string("s").append(domain).append("/").append(service);
}
std::string make_queue_source(std::string_view domain, std::string_view queue) {
  return std::string("q").append(domain).append("/").append(queue);
}
std::string make_claim_source(std::uint64_t claim_key) { return "c" + format_id(claim_key); }

}  // namespace

void Claims::add(const Request& request, schema::ClaimT claim, ReplyHandler& reply) {
  const std::string& domain = request.domain;
  if (!claim.queue.empty()) delivery_queues_.check_exists(domain, claim.queue);
  const std::uint64_t claim_key = compute_claim_key(domain, claim.worker, claim.claim_id);
  if (claim_key && answer_repeat(claim_key, reply)) return;
  if (claim.node == draining_node_)
    throw RequestError(ErrorKind::unavailable, "draining",
                       "this node is shutting down and starts no more attempts");

  if (claim.is_first_of_several && passed_claim_keys_.contains(claim_key))
    return std::exchange(reply, nullptr)({});
  const Serial serial = ++last_serial_;
  // A remote worker chooses its own name, so only a local executor's is recorded as `by`.
  const std::string& by = request.by == by_server ? claim.worker : request.by;
  PendingClaim& pending = pending_[serial] = {domain, by, std::move(claim), std::move(reply)};
  pending.deadline = time_.steady + pending.claim.wait_ms;
  for (const std::string& service : pending.claim.services)
    pending.sources.push_back(make_service_source(domain, service));
  if (!pending.claim.queue.empty()) pending.sources.push_back(make_queue_source(domain, pending.claim.queue));
  if (claim_key) pending.sources.push_back(make_claim_source(claim_key));
  for (const std::string& source : pending.sources) by_source_.emplace(source, serial);
  deadlines_.emplace(pending.deadline, serial);
  new_claims_.push_back(serial);
}

bool Claims::answer_repeat(std::uint64_t claim_key, ReplyHandler& reply) {
  Reply repeated;
  repeated.attempts = attempts_.repeat_claim(claim_key);
  if (!repeated.attempts.empty()) {
    log_.defer_claim_reply(std::move(reply), std::move(repeated));
    return true;
  }
  // The first request may still be waiting, on a connection that the worker has closed.
  const std::string source = make_claim_source(claim_key);
  if (const auto first = by_source_.lower_bound({source, 0});
      first != by_source_.end() && first->first == source)
    remove(first->second)({});
  return false;
}

void Claims::cancel(std::uint64_t waiter) {
  const auto found =
      std::ranges::find(pending_, waiter, [](const auto& entry) { return entry.second.claim.waiter; });
  if (waiter && found != pending_.end()) remove(found->first)({});
}

void Claims::drain_node(std::string node) {
  draining_node_ = std::move(node);
  for (auto next = pending_.begin(); next != pending_.end();) {
    const auto& [serial, pending] = *next++;
    if (pending.claim.node == draining_node_) remove(serial)({});
  }
}

void Claims::end_all() {
  while (!pending_.empty()) remove(pending_.begin()->first)({});
}

ReplyHandler Claims::remove(Serial serial) {
  PendingClaim pending = std::move(pending_.extract(serial).mapped());
  for (std::string& source : pending.sources) by_source_.erase({std::move(source), serial});
  deadlines_.erase({pending.deadline, serial});
  for (const std::string& service : pending.claim.services)
    recent_workers_.add_claim(pending.domain, service, pending.claim.worker, time_.steady);
  return std::move(pending.reply);
}

bool Claims::has_worker(std::string_view domain, std::string_view service) const {
  return std::ranges::any_of(std::array{domain, std::string_view{}}, [&](std::string_view claim_domain) {
    if (recent_workers_.has_worker(claim_domain, service, time_.steady)) return true;
    const std::string source = make_service_source(claim_domain, service);
    const auto first = by_source_.lower_bound({source, 0});
    return first != by_source_.end() && first->first == source;
  });
}

std::vector<std::unique_ptr<schema::ServiceWorkerT>> Claims::list_workers(std::string_view domain,
                                                                          std::string_view service) const {
  std::vector<std::unique_ptr<schema::ServiceWorkerT>> workers;
  const auto add_worker = [&](const std::string& claim_domain, const std::string& claim_service,
                              const std::string& worker) {
    if (claim_domain.empty() || (!domain.empty() && claim_domain != domain)) return;
    if (!service.empty() && claim_service != service) return;
    workers.push_back(std::make_unique<schema::ServiceWorkerT>(
        schema::ServiceWorkerT{.domain = claim_domain, .service = claim_service, .worker = worker}));
  };
  recent_workers_.for_each_worker(time_.steady, add_worker);
  for (const auto& [serial, pending] : pending_) {
    for (const std::string& name : pending.claim.services)
      add_worker(pending.domain, name, pending.claim.worker);
  }
  return workers;
}

std::optional<Millis> Claims::get_next_deadline() const {
  return deadlines_.empty() ? std::nullopt : std::optional(deadlines_.begin()->first);
}

void Claims::serve(const std::vector<DispatchQueue*>& dirty_queues) {
  for (DispatchQueue* queue : dirty_queues) {
    if (pending_.empty() || queue->ready.empty()) continue;
    if (!queue->key.service.empty()) {
      serve_source(*queue, make_service_source(queue->key.domain, queue->key.service));
      serve_source(*queue, make_service_source({}, queue->key.service));
    } else if (!queue->get_delivery_queue().empty()) {
      serve_source(*queue, make_queue_source(queue->key.domain, queue->get_delivery_queue()));
    }
  }
  for (const Serial serial : std::exchange(new_claims_, {})) {
    if (pending_.contains(serial)) try_serve(serial);
  }
  // An empty reply states nothing about the journal, so it waits for no commit.
  while (!deadlines_.empty() && deadlines_.begin()->first <= time_.steady) {
    const Serial serial = deadlines_.begin()->second;
    const PendingClaim& pending = pending_.at(serial);
    if (pending.claim.is_first_of_several)
      passed_claim_keys_.add(compute_claim_key(pending.domain, pending.claim.worker, pending.claim.claim_id));
    remove(serial)({});
  }
}

bool Claims::can_start(DispatchQueue& queue) {
  return !queue.ready.empty() && !queue.is_held() && queues_.can_start(queue, time_.now);
}

void Claims::serve_source(DispatchQueue& queue, const std::string& source) {
  std::size_t notified_count = 0;
  for (Serial serial = 0; can_start(queue); ++serial) {
    const auto next = by_source_.lower_bound({source, serial});
    if (next == by_source_.end() || next->first != source) return;
    serial = next->second;
    // Workers that wait on several shards are notified, and then claim. Most of them would get nothing.
    if (const schema::ClaimT& claim = pending_.at(serial).claim;
        !claim.max && claim.waiter && ++notified_count > queue.ready.estimate_size())
      return queues_.schedule_wakeup(queue, time_.now + notification_retry_ms);
    try_serve(serial);
  }
}

std::vector<DispatchQueue*> Claims::list_queues(const PendingClaim& pending) const {
  if (!pending.claim.queue.empty())
    return delivery_queues_.list_partners(pending.domain, pending.claim.queue);
  std::vector<DispatchQueue*> queues;
  for (const std::string& service : pending.claim.services) {
    if (pending.domain.empty()) {
      queues.append_range(queues_.list_for_service(service));
    } else if (DispatchQueue* queue = queues_.find(pending.domain, service, {})) {
      queues.push_back(queue);
    }
  }
  return queues;
}

Claimant Claims::make_claimant(DispatchQueue& queue, const PendingClaim& pending) {
  const std::string& worker = pending.claim.worker;
  auto& [latest, previous] = queue.recent_workers;
  if (latest.first != worker) previous = std::exchange(latest, {worker, 0});
  latest.second = time_.steady;
  if (!queue.ready.has_affinity_tasks()) return {};

  const bool is_other_worker_waiting = std::ranges::any_of(pending_, [&](const auto& entry) {
    const PendingClaim& other = entry.second;
    return other.claim.worker != worker && (other.domain.empty() || other.domain == queue.key.domain) &&
           std::ranges::contains(other.claim.services, queue.key.service);
  });
  const Millis avoid_ms =
      previous.first.empty() ? 0 : previous.second + other_worker_timeout_ms - time_.steady;
  if (avoid_ms > 0) queues_.schedule_wakeup(queue, time_.now + avoid_ms);
  return {pending.claim.node, is_other_worker_waiting || avoid_ms > 0 ? worker : std::string_view{}};
}

void Claims::try_serve(Serial serial) {
  const PendingClaim& pending = pending_.at(serial);
  const schema::ClaimT& claim = pending.claim;
  struct Candidate {
    DispatchQueue* queue;
    Claimant claimant;
    std::optional<ReadyPosition> position;
  };
  const auto update_position = [&](Candidate& candidate) {
    candidate.position = can_start(*candidate.queue)
                             ? find_next_task(tasks_, *candidate.queue, candidate.claimant)
                             : std::nullopt;
    return candidate.position.has_value();
  };
  std::vector<Candidate> candidates;
  for (DispatchQueue* queue : list_queues(pending)) {
    Candidate candidate{queue, make_claimant(*queue, pending)};
    if (!std::ranges::contains(candidates, queue, &Candidate::queue) && update_position(candidate))
      candidates.push_back(candidate);
  }
  if (candidates.empty()) return;

  Reply reply;
  reply.ready = true;
  // One domain's services go by priority. Partners and domains go round-robin.
  const bool is_round_robin = pending.domain.empty() || !claim.queue.empty();
  const auto precedes = [&](const Candidate& left, const Candidate& right) {
    return is_round_robin ? left.queue->last_served < right.queue->last_served
                          : left.position < right.position;
  };
  command::Attempt command{claim.node, claim.worker, claim.claim_id, claim.lease_ms, claim.incarnation};
  for (std::size_t bytes = 0;
       !candidates.empty() && reply.attempts.size() < claim.max && bytes < claim_payload_bytes_max;) {
    const auto next = std::ranges::min_element(candidates, precedes);
    next->queue->last_served = ++served_count_;
    command.is_workflow = std::ranges::contains(claim.workflows, next->queue->key.service);
    if (auto attempt = attempts_.start_attempt(*next->queue, *next->position, command, pending.by)) {
      bytes += attempt->input.size() + attempt->content.size();
      if (attempt->workflow) bytes += get_page_bytes(*attempt->workflow);
      reply.attempts.push_back(std::move(attempt));
    }
    if (!update_position(*next)) candidates.erase(next);
  }
  if (reply.attempts.empty()) return remove(serial)(std::move(reply));
  log_.defer_claim_reply(remove(serial), std::move(reply));
}

}  // namespace waybill
