#include "actors/node/shard_router.hpp"

#include <utility>

#include <fmt/format.h>

#include "actors/node/local_attempts.hpp"

namespace waybill {
namespace {

/// How long a request waits for its shard: in a cluster, long enough for a dead node's shards to move.
constexpr Millis cluster_routing_timeout_ms = 15'000;
constexpr Millis embedded_routing_timeout_ms = 2'000;
constexpr Millis routing_retry_ms = 50;

}  // namespace

Reply make_no_owner_reply(ShardId shard, const std::string& last_error) {
  return make_error_reply({ErrorKind::unavailable, std::string(no_owner_code),
                           fmt::format("nothing was stored, since shard {} is not being served{}{}", shard,
                                       last_error.empty() ? "" : ": ", last_error)});
}

ShardRouter::ShardRouter(const NodeContext& context, Loop& loop, const std::deque<ShardSupervisor>& shards)
    : context_(context),
      loop_(loop),
      shards_(shards),
      retry_timer_(loop.make_timer([this] { retry_deferred(); })) {}

void ShardRouter::send_request(ShardId shard, Request request, ReplyHandler reply) {
  start_request(shard, std::move(request), std::move(reply),
                context_.peers ? cluster_routing_timeout_ms : embedded_routing_timeout_ms);
}

void ShardRouter::try_request(ShardId shard, Request request, ReplyHandler reply) {
  start_request(shard, std::move(request), std::move(reply), 0);
}

void ShardRouter::send_local_request(ShardId shard, Request request, ReplyHandler reply) {
  if (shards_[shard].accepts_requests())
    return shards_[shard].handle()->send_request(std::move(request), std::move(reply));
  reply(make_leases_paused_reply(shard, request).value_or(make_no_owner_reply(shard)));
}

void ShardRouter::start_request(ShardId shard, Request request, ReplyHandler reply, Millis timeout_ms) {
  if (shards_[shard].accepts_requests())
    return send_local_request(shard, std::move(request), std::move(reply));
  route_request(std::make_shared<PendingRequest>(shard, std::move(request), std::move(reply),
                                                 context_.clock.steady() + timeout_ms));
}

void ShardRouter::route_request(const PendingRequestPtr& pending) {
  const ShardSupervisor& shard = shards_[pending->shard];
  if (shard.accepts_requests() || make_leases_paused_reply(pending->shard, pending->request))
    return send_local_request(pending->shard, std::move(pending->request), std::move(pending->reply));
  if (!context_.peers || shard.is_assigned()) return defer_request(pending);
  context_.peers->forward(pending->shard, pending->request, loop_, [this, pending](Reply reply) {
    if (reply.problem && reply.problem->code == no_owner_code) return defer_request(pending);
    pending->reply(std::move(reply));
  });
}

void ShardRouter::defer_request(const PendingRequestPtr& pending) {
  if (context_.clock.steady() >= pending->deadline)
    return pending->reply(make_no_owner_reply(pending->shard, shards_[pending->shard].last_error()));
  deferred_.push_back(pending);
  if (deferred_.size() == 1) retry_timer_->schedule_in(routing_retry_ms);
}

void ShardRouter::retry_deferred() {
  for (const PendingRequestPtr& pending : std::exchange(deferred_, {})) route_request(pending);
}

std::optional<Reply> ShardRouter::make_leases_paused_reply(ShardId shard, const Request& request) const {
  const schema::ReportsT* reports = request.body.AsReports();
  if (!reports || !reports->incarnation) return std::nullopt;
  if (!context_.journal.is_exclusive() &&
      !(shards_[shard].is_assigned() && context_.state_stores.is_rebuilding(shard)))
    return std::nullopt;
  return make_error_reply({ErrorKind::unavailable, std::string(leases_paused_code),
                           fmt::format("shard {} is waiting to be loaded", shard)});
}

}  // namespace waybill
