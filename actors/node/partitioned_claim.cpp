#include "actors/node/partitioned_claim.hpp"

#include <utility>

#include "events/support/hash.hpp"

namespace waybill {
namespace {

constexpr Millis unavailable_shard_retry_ms = 250;
/// Repeats follow a failure at once, so the first probes of an outage are those that matter.
constexpr std::size_t late_probes_max = 256;

bool is_shard_unavailable(const Reply& reply) {
  return reply.problem && is_server_error(ErrorKind{reply.problem->kind}) &&
         reply.problem->code != "draining";
}

}  // namespace

class PartitionedClaims::Claim : public std::enable_shared_from_this<Claim> {
 public:
  Claim(PartitionedClaims& owner, ShardSet shards, Request request, ReplyHandler reply)
      : owner_(owner),
        shards_(list_shards(shards)),
        request_(std::move(request)),
        reply_(std::move(reply)),
        deadline_(owner.clock_.steady() + body().wait_ms) {
    const std::uint64_t first = body().claim_id.empty() ? ++owner.turn_ : fast_hash(body().claim_id);
    std::ranges::rotate(shards_, shards_.begin() + static_cast<std::ptrdiff_t>(first % shards_.size()));
  }

  void start() {
    Request request = make_variant(body().max, 0);
    request.body.AsClaim()->is_first_of_several = !body().claim_id.empty();
    claim_from(shards_.front(), std::move(request), &Claim::probe_all);
  }

  /// A shard that is being asked to start attempts still gets to answer, so that none is lost.
  void end() {
    is_ending_ = true;
    if (!is_claiming_) finish({});
  }

  void retry_unavailable_shards() {
    is_retry_scheduled_ = false;
    unavailable_.reset();
    claim_next();
  }

 private:
  using Step = void (Claim::*)();

  const schema::ClaimT& body() const { return *request_.body.AsClaim(); }

  Request make_variant(std::uint32_t max, Millis wait_ms) const {
    Request request = request_;
    request.body.AsClaim()->max = max;
    request.body.AsClaim()->wait_ms = wait_ms;
    if (!wait_ms) request.body.AsClaim()->waiter = 0;
    return request;
  }

  void claim_from(ShardId shard, Request request, Step next_step) {
    is_claiming_ = true;
    owner_.node_.try_request(
        shard, std::move(request), [self = shared_from_this(), shard, next_step](Reply reply) {
          const bool is_skipped = reply.problem && reply.problem->code == no_owner_code;
          if (!is_skipped && is_shard_unavailable(reply) && !self->body().claim_id.empty())
            return self->recover_attempts(shard, next_step);
          self->handle_claim_reply(is_skipped ? Reply{} : std::move(reply), next_step);
        });
  }

  /// The shard failed, but may have started attempts. Only its next owner knows.
  void recover_attempts(ShardId shard, Step next_step) {
    owner_.node_.send_request(shard, make_variant(0, 0), [self = shared_from_this(), next_step](Reply reply) {
      self->handle_claim_reply(std::move(reply), next_step);
    });
  }

  void handle_claim_reply(Reply reply, Step next_step) {
    is_claiming_ = false;
    if (!reply.attempts.empty()) finish(std::exchange(reply, {}));
    resolve_late_replies();
    if (reply.problem || is_ending_) return finish(std::move(reply));
    if (reply_) std::invoke(next_step, this);
  }

  void probe_all() {
    pending_probe_count_ = shards_.size();
    for (const ShardId shard : shards_) {
      owner_.node_.try_request(shard, make_variant(0, 0), [self = shared_from_this(), shard](Reply reply) {
        self->handle_probe_reply(shard, std::move(reply));
      });
    }
  }

  void handle_probe_reply(ShardId shard, Reply reply) {
    --pending_probe_count_;
    if (!reply_) return;
    if (is_shard_unavailable(reply)) {
      if (unavailable_.set(shard).count() == shards_.size()) return wait_for_first_shard();
      probe_later(shard);
    } else if (reply.problem || !reply.attempts.empty()) {
      return finish(std::move(reply));
    }
    ready_[shard] = reply.ready;
    if (!pending_probe_count_) claim_next();
  }

  /// With no shard available, the claim fails or waits as one of an unpartitioned service does.
  void wait_for_first_shard() { recover_attempts(shards_.front(), &Claim::reply_empty); }

  void reply_empty() { finish({}); }

  /// An earlier try may have attempts in the unavailable shard.
  void probe_later(ShardId shard) {
    if (body().claim_id.empty() || owner_.late_probe_count_ >= late_probes_max) return;
    ++owner_.late_probe_count_;
    owner_.node_.send_request(shard, make_variant(0, 0), [self = shared_from_this()](Reply reply) {
      --self->owner_.late_probe_count_;
      if (!reply.attempts.empty()) self->late_replies_.push_back(std::move(reply));
      self->resolve_late_replies();
    });
  }

  /// If the claim is already answered from another shard, their attempts are returned, which uses no retry,
  /// instead of being aborted when their lease expires.
  void resolve_late_replies() {
    // The request in flight may be about to deliver the same attempts.
    if (is_claiming_) return;
    for (Reply& reply : std::exchange(late_replies_, {})) {
      const ShardId shard = get_task_shard(reply.attempts.front()->task);
      if (reply_) {
        finish(std::move(reply));
      } else if (source_shard_ != shard) {
        owner_.node_.send_request(shard, make_request_with(make_returns(reply)), [](const Reply&) {});
      }
    }
  }

  Request make_request_with(auto request_body) const {
    return make_request(request_.domain, request_.by, std::move(request_body));
  }

  void claim_next() {
    if (!reply_ || is_claiming_) return;
    for (const ShardId shard : shards_) {
      if (!ready_[shard]) continue;
      ready_.reset(shard);
      return claim_from(shard, make_variant(body().max, 0), &Claim::claim_next);
    }
    const Millis remaining_ms = deadline_ - owner_.clock_.steady();
    if (remaining_ms <= 0) return finish({});
    for (const ShardId shard : shards_) {
      if (reply_ && !watched_[shard] && !unavailable_[shard]) watch(shard, remaining_ms);
    }
    if (reply_ && unavailable_.any() && !std::exchange(is_retry_scheduled_, true))
      owner_.schedule_retry(shared_from_this());
  }

  void watch(ShardId shard, Millis wait_ms) {
    watched_.set(shard);
    owner_.node_.try_request(
        shard, make_variant(0, wait_ms),
        [self = shared_from_this(), shard](Reply reply) { self->handle_watch_reply(shard, reply); });
  }

  void handle_watch_reply(ShardId shard, const Reply& reply) {
    watched_.reset(shard);
    // Otherwise the wait is over, a repeat has replaced this claim, or the node is stopping.
    if (!reply.ready && !is_shard_unavailable(reply)) return end();
    (reply.ready ? ready_ : unavailable_).set(shard);
    claim_next();
  }

  void finish(Reply reply) {
    if (!reply_) return;
    if (!reply.attempts.empty()) source_shard_ = get_task_shard(reply.attempts.front()->task);
    owner_.by_waiter_.erase(body().waiter);
    std::exchange(reply_, nullptr)(std::move(reply));
    for (const ShardId shard : list_shards(watched_)) {
      owner_.node_.try_request(shard, make_request_with(schema::CancelClaimT{.waiter = body().waiter}),
                               [](const Reply&) {});
    }
  }

  PartitionedClaims& owner_;
  /// In the order in which they are tried.
  std::vector<ShardId> shards_;
  const Request request_;
  /// Empty once the claim is answered.
  ReplyHandler reply_;
  const Millis deadline_;
  ShardSet ready_, watched_, unavailable_;
  std::optional<ShardId> source_shard_;
  /// The replies to `probe_later` that have attempts.
  std::vector<Reply> late_replies_;
  std::size_t pending_probe_count_ = 0;
  bool is_claiming_ = false, is_ending_ = false, is_retry_scheduled_ = false;
};

PartitionedClaims::PartitionedClaims(Node& node, const Clock& clock, Loop& loop)
    : node_(node), clock_(clock), retry_timer_(loop.make_timer([this] {
        for (const auto& claim : std::exchange(retrying_, {})) claim->retry_unavailable_shards();
      })) {}

void PartitionedClaims::schedule_retry(std::shared_ptr<Claim> claim) {
  retrying_.push_back(std::move(claim));
  if (retrying_.size() == 1) retry_timer_->schedule_in(unavailable_shard_retry_ms);
}

void PartitionedClaims::start(ShardSet shards, Request request, ReplyHandler reply) {
  const std::uint64_t waiter = request.body.AsClaim()->waiter;
  const auto claim = std::make_shared<Claim>(*this, shards, std::move(request), std::move(reply));
  if (waiter) by_waiter_[waiter] = claim;
  claim->start();
}

bool PartitionedClaims::cancel(std::uint64_t waiter) {
  const auto found = by_waiter_.find(waiter);
  const auto claim = found == by_waiter_.end() ? nullptr : found->second.lock();
  if (claim) claim->end();
  return claim != nullptr;
}

}  // namespace waybill
