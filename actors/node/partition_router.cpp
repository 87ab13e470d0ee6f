#include "actors/node/partition_router.hpp"

#include "actors/next_claim.hpp"
#include "actors/node/partitioned_submit.hpp"

namespace waybill {
namespace {

ShardSet get_claim_shards(const Placement& placement, const schema::ClaimT& claim) {
  ShardSet shards;
  for (const std::string& service : claim.services) shards |= placement.get_service_shards(service);
  return shards;
}

/// Returns 0 if the request is not about existing tasks.
TaskId find_first_task(const Request& request) {
  const schema::ActT* act = request.body.AsAct();
  if (act && !act->tasks.empty()) return act->tasks.front();
  if (const schema::SignalT* signal = request.body.AsSignal()) return signal->task;
  const schema::ReportsT* reports = request.body.AsReports();
  return reports && !reports->reports.empty() ? reports->reports.front()->task : 0;
}

ShardId select_single_shard(const Placement& placement, const Request& request) {
  const schema::ChangeEntityT* change = request.body.AsChangeEntity();
  if (change && is_account_type(change->entity->subject)) return account_shard;
  const TaskId task = find_first_task(request);
  return task && get_task_shard(task) < placement.shard_count ? get_task_shard(task) : placement.home_shard;
}

bool is_claim_for_shard(const Placement& placement, const schema::ClaimT& claim, ShardId shard) {
  return placement.home_shard == shard && get_claim_shards(placement, claim).count() <= 1;
}

}  // namespace

void PartitionRouter::send_request(Request request, ReplyHandler reply) {
  if (const schema::CancelClaimT* cancel = request.body.AsCancelClaim();
      cancel && claims_.cancel(cancel->waiter))
    return reply({});
  const PlacementPtr placement = context_.get_placement(request.domain);
  if (!placement->services.empty()) {
    if (request.body.AsSubmit())
      return send_partitioned_submit(node_, *placement, ++turn_, std::move(request), std::move(reply));
    const schema::ClaimT* claim = request.body.AsClaim();
    if (const ShardSet shards = claim ? get_claim_shards(*placement, *claim) : 0; shards.count() > 1)
      return claims_.start(shards, std::move(request), std::move(reply));
  }
  const ShardId shard = select_single_shard(*placement, request);
  // A draining node rejects the claim, but not the request that it follows.
  if (const Request* next = request.next_claim.get();
      next && !(node_.is_serving() &&
                is_claim_for_shard(*context_.get_placement(next->domain), *next->body.AsClaim(), shard)))
    return send_with_next_claim(*this, std::move(request), std::move(reply));
  node_.send_request(shard, std::move(request), std::move(reply));
}

}  // namespace waybill
