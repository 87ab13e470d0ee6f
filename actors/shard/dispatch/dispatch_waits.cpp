#include "actors/shard/dispatch/dispatch_waits.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/task/waits.hpp"

namespace waybill {
namespace {

using schema::WaitType;

/// `text` follows the queue's partner or service.
schema::WaitReasonT make_queue_wait(const DispatchQueue& queue, WaitType type, std::string_view text,
                                    Timestamp until = 0) {
  const bool is_job = queue.key.partner.empty();
  return {.type = type,
          .message = fmt::format("{} {} {}", is_job ? "service" : "partner",
                                 is_job ? queue.key.service : queue.key.partner, text),
          .until = until};
}

}  // namespace

Reply DispatchWaits::handle_request(const schema::DescribeWaitsT& request) const {
  Reply reply;
  for (const auto& query : request.queries)
    reply.wait_reasons.push_back(std::make_unique<schema::WaitReasonT>(find_reason(*query)));
  return reply;
}

schema::WaitReasonT DispatchWaits::find_reason(const schema::WaitQueryT& query) const {
  DispatchQueue* queue = queues_.find(query.domain, query.service, query.partner);
  // The task may have ended since the views were read.
  if (!queue) return {.type = WaitType::backlog, .message = "it is ready to start"};
  const bool is_job = query.partner.empty();
  if (const EntityState* hold = queue->find_hold())
    return is_job ? make_hold_wait(EntityType::service, query.service, *hold)
                  : make_hold_wait(EntityType::partner, query.partner, *hold);
  if (is_job && !query.target_node.empty() &&
      !std::ranges::contains(members_, query.target_node, &Member::name)) {
    return {.type = WaitType::absent_target,
            .message = fmt::format("its target node {} is not running", query.target_node)};
  }
  if (auto reason = find_limit_reason(*queue, query.fairness_key)) return std::move(*reason);
  const bool has_command = queue->service && queue->service->has_command;
  if (is_job && !has_command && !queue->running_count && !claims_.has_worker(query.domain, query.service))
    return make_no_worker_wait(query.service);
  return make_queue_wait(*queue, WaitType::backlog, "has not reached it yet");
}

std::optional<schema::WaitReasonT> DispatchWaits::find_limit_reason(DispatchQueue& queue,
                                                                    std::string_view fairness_key) const {
  if (!queues_.is_window_open(queue, time_.now)) {
    const Timestamp opens_at = queue.partner->open_interval.first;
    return make_queue_wait(queue, WaitType::window, "is outside its window",
                           opens_at > time_.now ? opens_at : 0);
  }
  if (const Timestamp until = queue.partner ? queue.partner->state().paused_until : 0; until > time_.now)
    return make_queue_wait(queue, WaitType::pause, "has asked for a pause, with Retry-After", until);
  if (queue.ready.is_key_at_limit(fairness_key))
    return make_queue_wait(queue, WaitType::fairness_key,
                           "is at its concurrency_per_key for this fairness_key");
  if (queue.is_at_concurrency_limit())
    return make_queue_wait(queue, WaitType::concurrency, "is at its concurrency limit");
  // When this task gets a slot depends on the tasks before it, so the reason has no end time.
  if (queues_.is_rate_limited(queue, time_.now))
    return make_queue_wait(queue, WaitType::rate, "is at its rate limit");
  return std::nullopt;
}

}  // namespace waybill
