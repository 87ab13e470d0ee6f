#include "actors/shard/shard_actor.hpp"

#include <limits>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <spdlog/spdlog.h>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>

#include "actors/interfaces.hpp"
#include "actors/next_claim.hpp"
#include "actors/runtime/requester.hpp"
#include "actors/shard/shard.hpp"
#include "actors/shard/state/commit_log.hpp"

namespace waybill {
namespace {

class ShardActorImpl final : public ShardActor::base {
 public:
  ShardActorImpl(caf::actor_config& config, ShardContext context, std::unique_ptr<Shard> shard)
      : ShardActor::base(config), shard_context_(std::move(context)), shard_(std::move(shard)) {}

 private:
  behavior_type make_behavior() override {
    timer_ = shard_context_.node.get_loop(shard_context_.id).loop.make_timer([this] {
      wakeup_time_ = no_wakeup;
      request_processing();
    });
    request_processing();
    return {
        [this](Request& request) { return handle_request(request); },
        [this](const message::CommitStored& message) {
          run_on_shard([&](Shard& shard) { shard.handle_stored(*message.commit); });
        },
        [this](const message::OwnershipConfirmed& message) {
          run_on_shard([&](Shard& shard) { shard.confirm_ownership(message.check_id); });
        },
        [this](message::ProcessPendingWork) { process_pending_work(); },
        [this](const message::SetMembers& message) {
          run_on_shard([&](Shard& shard) { shard.set_members(message.members); });
        },
        [this](message::Drain) { run_on_shard([](Shard& shard) { shard.drain(); }); },
        [this](message::EndClaims) { run_on_shard([](Shard& shard) { shard.end_claims(); }); },
        [this](const message::UpdateService& message) {
          run_on_shard([&](Shard& shard) { shard.update_service(message.domain, message.name); });
        },
        [this](const message::Stop& message) {
          unload_shard(message.reason);
          quit();
        },
    };
  }

  void on_exit() override {
    timer_.reset();
    shard_.reset();
  }

  caf::typed_response_promise<Reply> handle_request(Request& request) {
    auto promise = make_response_promise<Reply>();
    ReplyHandler reply = [promise](Reply response) mutable { promise.deliver(std::move(response)); };
    run_on_shard([&](Shard& shard) { shard.handle_request(request, reply); });
    if (!shard_ && reply) reply(make_error_reply({ErrorKind::unavailable, "not_stored", last_error_}));
    return promise;
  }

  template <class Function>
  void supervise(Function function) {
    try {
      function();
    } catch (const std::exception& error) {
      log_shard_failure(shard_context_.id, error);
      last_error_ = error.what();
      unload_shard(last_error_);
      shard_context_.on_failure(last_error_);
    }
  }

  template <class Function>
  void run_on_shard(Function function) {
    if (shard_) supervise([&] { function(*shard_); });
    request_processing();
  }

  void unload_shard(const std::string& reason) {
    std::unique_ptr<Shard> shard = std::move(shard_);
    if (!shard) return;
    shard->stop(reason);
    destroy_in_background(shard_context_.node, std::move(shard));
  }

  /// The message queues behind the requests that have arrived, so one commit holds them all.
  void request_processing() {
    if (!std::exchange(is_processing_requested_, true))
      caf::anon_send(ShardActor(this), message::ProcessPendingWork{});
  }

  void process_pending_work() {
    is_processing_requested_ = false;
    std::optional<Millis> delay;
    if (shard_) supervise([&] { delay = shard_->process_pending_work(); });
    // Setting the timer costs a system call, and an early wake-up is harmless.
    const Millis now = shard_context_.node.clock.steady();
    if (!delay || now + *delay >= wakeup_time_) return;
    wakeup_time_ = now + *delay;
    timer_->schedule_in(*delay);
  }

  static constexpr Millis no_wakeup = std::numeric_limits<Millis>::max();

  ShardContext shard_context_;
  std::unique_ptr<Shard> shard_;
  std::string last_error_;
  std::unique_ptr<Timer> timer_;
  Millis wakeup_time_ = no_wakeup;
  bool is_processing_requested_ = false;
};

struct PendingReplies {
  /// By request id.
  absl::flat_hash_map<std::uint64_t, ReplyHandler> handlers;
  /// Called once, when `handlers` becomes empty.
  std::function<void()> on_empty;
};

void dispatch_response(PendingReplies& pending, std::uint64_t request_id, caf::type_erased_tuple& content) {
  const auto entry = pending.handlers.extract(request_id);
  // Anything but a Reply says that the actor system is ending. The node that the handler uses may be gone by
  // then.
  if (!entry || !content.match_elements<Reply>()) return;
  entry.mapped()(std::move(content.get_mutable_as<Reply>(0)));
  if (pending.on_empty && pending.handlers.empty()) std::exchange(pending.on_empty, nullptr)();
}

}  // namespace

struct ShardHandle::Impl {
  ShardActor actor;
  std::shared_ptr<PendingReplies> pending = std::make_shared<PendingReplies>();
  caf::strong_actor_ptr requester =
      Requester::make(actor->home_system(), [pending = pending](auto request_id, auto& content) {
        dispatch_response(*pending, request_id, content);
      });
  std::uint64_t last_request_id = 0;
};

void log_shard_failure(ShardId shard, const std::exception& error) {
  if (!dynamic_cast<const FencedError*>(&error))
    spdlog::error("shard {} has failed, and will be loaded again: {}", shard, error.what());
}

void destroy_in_background(const NodeContext& context, std::unique_ptr<Shard> shard) {
  context.run_in_background([shard = std::move(shard)] {});
}

ShardHandle::ShardHandle(ShardContext context, std::unique_ptr<Shard> shard) {
  caf::actor_system& system = context.node.get_loop(context.id).actors;
  impl_ =
      std::make_unique<Impl>(system.spawn<ShardActorImpl, caf::hidden>(std::move(context), std::move(shard)));
}

ShardHandle::~ShardHandle() = default;

void ShardHandle::send_request(Request request, ReplyHandler reply) {
  // Both are in the mailbox before the shard can seal a commit.
  if (request.next_claim) return send_with_next_claim(*this, std::move(request), std::move(reply));
  impl_->pending->handlers.emplace(++impl_->last_request_id, std::move(reply));
  Requester::send(impl_->requester, impl_->actor, impl_->last_request_id, std::move(request));
}

void ShardHandle::notify_stored(CommitPtr commit) {
  caf::anon_send(impl_->actor, message::CommitStored{std::move(commit)});
}

void ShardHandle::confirm_ownership(std::uint64_t check_id) {
  caf::anon_send(impl_->actor, message::OwnershipConfirmed{check_id});
}

void ShardHandle::process_pending_work() { caf::anon_send(impl_->actor, message::ProcessPendingWork{}); }

void ShardHandle::set_members(std::vector<Member> members) {
  caf::anon_send(impl_->actor, message::SetMembers{std::move(members)});
}

void ShardHandle::update_service(std::string domain, std::string name) {
  caf::anon_send(impl_->actor, message::UpdateService{std::move(domain), std::move(name)});
}

void ShardHandle::drain() { caf::anon_send(impl_->actor, message::Drain{}); }

void ShardHandle::finish_requests(std::function<void()> done) {
  if (impl_->pending->handlers.empty()) return done();
  impl_->pending->on_empty = std::move(done);
  caf::anon_send(impl_->actor, message::EndClaims{});
}

void ShardHandle::stop(std::string reason) { caf::anon_send(impl_->actor, message::Stop{std::move(reason)}); }

}  // namespace waybill
