#include "tools/server/engine/account_sync.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "actors/node/node.hpp"
#include "projections/entities/account_cache.hpp"
#include "tools/server/cluster/cluster.hpp"

namespace waybill {
namespace {

/// Longer than a dead node's group session.
constexpr Millis confirmation_timeout_ms = 10'000;
constexpr Millis confirmation_retry_ms = 100;
constexpr Millis account_call_timeout_ms = 2'000;

/// Works in rounds, because the membership may change. Runs on the caller's loop.
class AccountSync : public std::enable_shared_from_this<AccountSync> {
 public:
  AccountSync(const ShardAccess& shards, AccountSyncOptions options,
              std::function<void(std::optional<RequestError>)> done)
      : shards_(shards), options_(std::move(options)), done_(std::move(done)) {}

  void start_round() {
    const cluster::MembershipPtr membership = shards_.cluster->get_membership();
    // Its list of nodes may then be incomplete.
    last_error_ = membership->is_disconnected ? "this node is disconnected from Kafka" : "";
    for (const KafkaNode& node : membership->nodes) {
      if (!confirmed_incarnations_.contains(node.incarnation)) request_confirmation(node);
    }
    if (!pending_count_ && !options_.service.empty()) fence_former_owners();
    if (pending_count_) return;
    last_error_.empty() ? finish(std::nullopt) : end_round();
  }

 private:
  void request_confirmation(const KafkaNode& node) {
    ++pending_count_;
    const auto on_result = [self = shared_from_this(), incarnation = node.incarnation](std::string error) {
      if (error.empty()) self->confirmed_incarnations_.insert(incarnation);
      self->complete_request(std::move(error));
    };
    if (shards_.cluster->is_self(node)) {
      return shards_.journal.sync({}, [&loop = loop_, on_result, name = node.name](bool is_synced) {
        loop.post([=] { on_result(is_synced ? "" : fmt::format("node {} cannot read the journal", name)); });
      });
    }
    const Millis timeout_ms = options_.needs_confirmation
                                  ? std::max(deadline_ - system_clock().steady(), account_call_timeout_ms)
                                  : account_call_timeout_ms;
    shards_.cluster->call_node(
        node, {.path = cluster::account_sync_path, .timeout_ms = timeout_ms}, {}, loop_,
        [on_result](const cluster::CallResult& result) { on_result(result ? "" : result.error().detail); });
  }

  /// A frozen node that has left the cluster can resume and start attempts until the next owner of its shard
  /// has stored a commit. An owner replies to a request only after that.
  void fence_former_owners() {
    const ShardSet shards =
        shards_.accounts.get_placement(options_.domain)->get_service_shards(options_.service);
    for (const ShardId shard : list_shards(shards & ~fenced_shards_)) {
      ++pending_count_;
      shards_.node.send_request(
          shard, make_request({}, {}, schema::ReportsT{}),
          [self = shared_from_this(), shard](const Reply& reply) {
            self->fenced_shards_[shard] = !reply.problem;
            // Posted, because the reply may precede the round's next request.
            self->loop_.post([self, shard] {
              self->complete_request(self->fenced_shards_[shard]
                                         ? ""
                                         : fmt::format("no owner of shard {} has responded", shard));
            });
          });
    }
  }

  void complete_request(std::string error) {
    if (!error.empty()) last_error_ = std::move(error);
    if (--pending_count_ == 0) end_round();
  }

  void end_round() {
    if (!options_.needs_confirmation) return finish(std::nullopt);
    if (last_error_.empty()) return start_round();
    if (system_clock().steady() >= deadline_) {
      return finish(RequestError(
          ErrorKind::unavailable, "not_confirmed",
          fmt::format("the change is stored, but may not be in effect on every node: {}. Repeat the request",
                      last_error_)));
    }
    if (!retry_timer_) retry_timer_ = loop_.make_timer([self = shared_from_this()] { self->start_round(); });
    retry_timer_->schedule_in(confirmation_retry_ms);
  }

  void finish(std::optional<RequestError> error) {
    // The timer owns this object, and cannot be destroyed in its own callback.
    if (retry_timer_) loop_.post([self = shared_from_this()] { self->retry_timer_.reset(); });
    std::exchange(done_, nullptr)(std::move(error));
  }

  const ShardAccess shards_;
  const AccountSyncOptions options_;
  std::function<void(std::optional<RequestError>)> done_;
  Loop& loop_ = shards_.node.get_current_loop();
  const Millis deadline_ = system_clock().steady() + confirmation_timeout_ms;
  std::set<std::uint64_t> confirmed_incarnations_;
  ShardSet fenced_shards_;
  std::size_t pending_count_ = 0;
  /// Of the current round.
  std::string last_error_;
  std::unique_ptr<Timer> retry_timer_;
};

}  // namespace

void sync_accounts_on_all_nodes(const ShardAccess& shards, AccountSyncOptions options,
                                std::function<void(std::optional<RequestError>)> done) {
  if (!shards.cluster) return done(std::nullopt);
  std::make_shared<AccountSync>(shards, std::move(options), std::move(done))->start_round();
}

}  // namespace waybill
