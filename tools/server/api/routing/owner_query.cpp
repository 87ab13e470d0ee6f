#include "tools/server/api/routing/owner_query.hpp"

#include "actors/node/node.hpp"

namespace waybill::api {
namespace {

/// Otherwise a frozen owner would delay reads that a standby can serve.
constexpr Millis owner_query_timeout_ms = 1'000;

struct PendingOwnerQuery {
  /// Only the first reply counts.
  void finish(Reply reply) {
    if (const auto finished = std::exchange(call, nullptr))
      finished->run_guarded([&] { std::exchange(on_reply, nullptr)(reply); });
  }

  std::shared_ptr<const Call> call;
  std::function<void(Reply&)> on_reply;
  std::unique_ptr<Timer> timer;
};

}  // namespace

void query_shard_owner(const Call& call, ShardId shard, Request request,
                       std::function<void(Reply&)> on_reply) {
  const auto pending = std::make_shared<PendingOwnerQuery>(call.shared_from_this(), std::move(on_reply));
  call.exchange().run_on_loop([pending, shard, request = std::move(request)] mutable {
    Node& node = pending->call->shards().node;
    pending->timer = node.get_current_loop().make_timer([query = pending.get()] {
      query->finish(make_error_reply({ErrorKind::unavailable, "unavailable", "the owner did not answer"}));
    });
    pending->timer->schedule_in(owner_query_timeout_ms);
    node.try_request(shard, std::move(request), [pending](Reply reply) {
      pending->timer.reset();
      pending->finish(std::move(reply));
    });
  });
}

}  // namespace waybill::api
