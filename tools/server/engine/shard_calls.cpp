#include "tools/server/engine/shard_calls.hpp"

#include <fmt/format.h>

#include "tools/server/cluster/cluster.hpp"

namespace waybill {
namespace {

using Kind = OutgoingShardCall::Kind;

constexpr Millis keeper_retry_ms = 50;
/// How long a call looks for a node. A read only bridges a move; a write also waits for a failover.
constexpr Millis read_search_timeout_ms = 2'000, write_search_timeout_ms = 15'000;
constexpr Millis read_timeout_ms = 60'000;
/// Unlike `shard_not_kept_code`, it states that the handler has not run.
constexpr std::string_view call_misdirected_code = "call_misdirected";

ShardResponse make_error_response(const RequestError& error) {
  ShardResponse response;
  response.problem = make_problem(error);
  return response;
}

}  // namespace

void IncomingShardCall::respond_with_body(std::string body) {
  ShardResponse response;
  response.body = std::move(body);
  respond(std::move(response));
}

void IncomingShardCall::respond_with_error(const RequestError& error) { respond(make_error_response(error)); }

/// Runs on the caller's loop.
class ShardCalls::PendingCall : public std::enable_shared_from_this<PendingCall> {
 public:
  PendingCall(ShardCalls& owner, OutgoingShardCall call, std::function<void(ShardResponse)> on_response)
      : owner_(owner), call_(std::move(call)), on_response_(std::move(on_response)) {}

  Loop& loop() const { return loop_; }

  void try_next_keeper() {
    if (is_cancelled_)
      return finish(make_error_response({ErrorKind::unavailable, "cancelled", "the call was cancelled"}));
    if (owner_.pin_shard(call_.shard)) return call_this_node();
    if (const std::optional<KafkaNode> node = select_keeper()) return call_other_node(*node);
    if (!search_deadline_) {
      search_deadline_ = owner_.clock_.steady() +
                         (call_.kind == Kind::write ? write_search_timeout_ms : read_search_timeout_ms);
    }
    if (owner_.clock_.steady() >= *search_deadline_) return fail();
    tried_nodes_.clear();
    if (!retry_timer_)
      retry_timer_ = loop_.make_timer([self = shared_from_this()] { self->try_next_keeper(); });
    retry_timer_->schedule_in(keeper_retry_ms);
  }

  void cancel() {
    is_cancelled_ = true;
    if (const auto local_call = local_call_.lock()) local_call->cancel();
    if (remote_serial_) owner_.cluster_->cancel_call(remote_serial_);
  }

 private:
  /// The owner comes first, because its copy needs no fetch to be current.
  std::optional<KafkaNode> select_keeper() {
    if (!owner_.cluster_) return std::nullopt;
    const cluster::MembershipPtr membership = owner_.cluster_->get_membership();
    if (membership->is_disconnected) last_error_ = "this node is disconnected from Kafka";
    if (membership->is_disconnected || call_.shard >= membership->keepers.size()) return std::nullopt;
    std::vector names{membership->keepers[call_.shard].owner};
    names.append_range(membership->keepers[call_.shard].standbys);
    for (const std::string& name : names) {
      const KafkaNode* node = cluster::find_node(*membership, name);
      if (!node || owner_.cluster_->is_self(*node) || std::ranges::contains(tried_nodes_, name)) continue;
      tried_nodes_.push_back(name);
      return *node;
    }
    return std::nullopt;
  }

  void call_this_node() {
    const auto on_response = [self = shared_from_this()](ShardResponse response) {
      self->loop_.post(
          [self, response = std::move(response)] mutable { self->handle_response(std::move(response)); });
    };
    const auto local_call = std::make_shared<IncomingShardCall>(call_.shard, call_.argument, on_response);
    local_call_ = local_call;
    owner_.handle_call(call_.name, local_call);
  }

  void call_other_node(const KafkaNode& node) {
    remote_serial_ = owner_.cluster_->call_node(
        node,
        {cluster::shard_call_path, call_.shard, call_.kind == Kind::write ? 0 : read_timeout_ms,
         call_.kind != Kind::poll},
        pack(schema::ShardCallT{.name = std::string(call_.name), .argument = call_.argument}), loop_,
        [self = shared_from_this()](const cluster::CallResult& result) {
          self->remote_serial_ = 0;
          result ? self->handle_response(unpack<schema::ShardResponse>(*result))
                 : self->handle_failure(result.error());
        });
  }

  void handle_response(ShardResponse response) {
    const std::string_view code = response.problem ? response.problem->code : std::string_view();
    const bool should_repeat =
        code == call_misdirected_code || (code == shard_not_kept_code && call_.kind != Kind::write);
    should_repeat ? try_next_keeper() : finish(std::move(response));
  }

  void handle_failure(const cluster::CallFailure& failure) {
    last_error_ = failure.detail;
    if (!failure.may_have_run || call_.kind != Kind::write) return try_next_keeper();
    last_error_ += "; the request may have been stored";
    fail();
  }

  void fail() {
    finish(make_error_response({ErrorKind::unavailable, "shard_unavailable",
                                fmt::format("shard {} cannot be reached: {}", call_.shard, last_error_)}));
  }

  void finish(ShardResponse response) {
    // The timer owns this object, and cannot be destroyed in its own callback.
    if (retry_timer_) loop_.post([self = shared_from_this()] { self->retry_timer_.reset(); });
    std::exchange(on_response_, nullptr)(std::move(response));
  }

  ShardCalls& owner_;
  Loop& loop_ = owner_.node_.get_current_loop();
  const OutgoingShardCall call_;
  std::function<void(ShardResponse)> on_response_;
  std::vector<std::string> tried_nodes_;
  std::string last_error_ = "no live node has caught up with it";
  std::optional<Millis> search_deadline_;
  std::unique_ptr<Timer> retry_timer_;
  std::weak_ptr<IncomingShardCall> local_call_;
  std::uint64_t remote_serial_ = 0;
  bool is_cancelled_ = false;
};

void ShardCalls::add_handler(std::string_view name, Handler handler) {
  handlers_.emplace(name, std::move(handler));
}

void ShardCalls::add_query(std::string_view name, Query query) {
  add_handler(name, [this, query = std::move(query)](const IncomingShardCallPtr& call) {
    views_.read(
        call->shard(), [query, call](ViewReader& views) { call->respond_with_body(query(views, *call)); },
        std::bind_front(&IncomingShardCall::respond_with_error, call));
  });
}

ShardPin ShardCalls::pin_shard(ShardId shard) const {
  // The pin comes first, so that the shard cannot be removed after the check.
  const ShardPin pin = pins_.pin_for_request(shard);
  return views_.has_shard(shard) ? pin : nullptr;
}

ShardCalls::Canceller ShardCalls::send_call(OutgoingShardCall call,
                                            std::function<void(ShardResponse)> on_response) {
  const auto pending = std::make_shared<PendingCall>(*this, std::move(call), std::move(on_response));
  pending->loop().dispatch([pending] { pending->try_next_keeper(); });
  return [&loop = pending->loop(), weak = std::weak_ptr(pending)] {
    loop.post([weak] {
      if (const auto running = weak.lock()) running->cancel();
    });
  };
}

void ShardCalls::handle_call(std::string_view name, const IncomingShardCallPtr& call) const try {
  ShardPin pin = pin_shard(call->shard());
  if (!pin)
    throw RequestError(ErrorKind::misdirected, std::string(call_misdirected_code),
                       "this node lacks the shard");
  const auto handler = handlers_.find(name);
  if (handler == handlers_.end()) throw make_invalid_request("this node does not know that call; upgrade it");
  call->set_pin(std::move(pin));
  handler->second(call);
} catch (const std::exception& error) {
  call->respond_with_error(to_request_error(error));
}

}  // namespace waybill
