#include "actors/node/node.hpp"

#include <atomic>
#include <utility>

#include "actors/node/partition_router.hpp"
#include "actors/node/service_runner.hpp"
#include "actors/node/shard_router.hpp"

namespace waybill {
namespace {

constexpr Millis drain_check_ms = 5;
/// The timeout for recording the aborts after the grace period. The restart replay aborts any that remain.
constexpr Millis abort_timeout_ms = 3'000;

}  // namespace

struct Node::Impl final : JournalListener {
  /// Only its loop uses it.
  struct LoopState {
    LoopState(Impl& impl, Loop& own_loop)
        : loop(own_loop),
          shard_router(impl.context, loop, impl.shards),
          partition_router(impl.node, impl.context, loop),
          attempts(
              impl.node, impl.context, loop,
              [&impl, this](ShardId shard) {
                return &impl.get_state(shard) == this && impl.shards[shard].handle();
              },
              [&impl, this](Executor& executor) {
                if (this == &impl.loops.front()) impl.release_executor_slot(executor);
              }),
          drain_timer(loop.make_timer([&impl, this] { impl.check_drain(*this); })) {}

    Loop& loop;
    ShardRouter shard_router;
    PartitionRouter partition_router;
    /// The deliveries of its shards and, on the main loop, the services' jobs.
    LocalAttempts attempts;
    /// The shards that may still have attempts for this node in a commit in flight.
    std::size_t undrained_shard_count = 0;
    Millis drain_started_at = 0;
    std::unique_ptr<Timer> drain_timer;
  };
  using Send = void (ShardRouter::*)(ShardId, Request, ReplyHandler);

  Impl(Node& owner, NodeSettings node_settings, NodeContext node_context)
      : node(owner), settings(std::move(node_settings)), context(std::move(node_context)) {
    for (const ActorLoop& entry : context.loops) loops.emplace_back(*this, entry.loop);
    for (ShardId shard = 0; shard < context.journal.shard_count(); ++shard)
      shards.emplace_back(shard, settings, context, make_hooks(get_state(shard)));
    context.deliveries.set_report_sink(std::bind_front(&Impl::distribute_delivery_reports, this));
  }

  LoopState& get_state(ShardId shard) { return loops[context.get_loop_index(shard)]; }

  LoopState& get_current_state() {
    const auto found =
        std::ranges::find_if(loops, [](LoopState& state) { return state.loop.is_current_thread(); });
    return found == loops.end() ? loops.front() : *found;
  }

  ShardSupervisor::Hooks make_hooks(LoopState& state) {
    const auto stop_attempt = [&state, &main = loops.front()](const StopRequest& request) {
      state.attempts.stop(request);
      if (&state != &main) main.loop.post([&main, request] { main.attempts.stop(request); });
    };
    const auto deliver = [this, &state](const std::shared_ptr<void>& shard_pin,
                                        std::vector<Assignment> assignments) {
      state.attempts.start(context.deliveries, std::move(assignments), shard_pin);
    };
    return {.deliver = deliver,
            .stop = stop_attempt,
            .on_opened = [&state] { state.shard_router.retry_deferred(); },
            // Posted, because a shard calls it while it handles a message.
            .send_request =
                [this, &loop = state.loop](ShardId shard, Request request, ReplyHandler reply) {
                  loop.post([this, shard, request = std::move(request), reply = std::move(reply)] mutable {
                    node.send_request(shard, std::move(request), std::move(reply));
                  });
                },
            .get_services = [this] { return services.load(); }};
  }

  void distribute_delivery_reports(std::vector<schema::ReportT> reports) {
    std::vector<std::vector<schema::ReportT>> batches(loops.size());
    for (schema::ReportT& report : reports)
      batches[context.get_loop_index(get_task_shard(report.task))].push_back(std::move(report));
    for (std::size_t index = 0; index < loops.size(); ++index) {
      if (!batches[index].empty()) loops[index].attempts.post_reports(std::move(batches[index]));
    }
  }

  void send_on_shard_loop(Send send, ShardId shard, Request request, ReplyHandler reply) {
    if (shard >= shards.size()) return reply(make_no_owner_reply(shard));
    LoopState& state = get_state(shard);
    if (state.loop.is_current_thread())
      return (state.shard_router.*send)(shard, std::move(request), std::move(reply));
    ReplyHandler post_reply = [&loop = get_current_state().loop,
                               reply = std::move(reply)](Reply result) mutable {
      loop.dispatch(
          [reply = std::move(reply), result = std::move(result)] mutable { reply(std::move(result)); });
    };
    state.loop.post(
        [&state, send, shard, request = std::move(request), reply = std::move(post_reply)] mutable {
          (state.shard_router.*send)(shard, std::move(request), std::move(reply));
        });
  }

  void post_to_shard(ShardId shard, std::invocable<ShardSupervisor&> auto work) {
    get_state(shard).loop.post([&supervisor = shards[shard], work = std::move(work)] { work(supervisor); });
  }

  void on_assigned(ShardId shard, std::uint64_t term, const ShardHead& head) override {
    post_to_shard(shard, [=](ShardSupervisor& supervisor) { supervisor.handle_assigned(term, head); });
  }

  void on_revoked(ShardId shard, const std::string& reason) override {
    post_to_shard(shard, [=](ShardSupervisor& supervisor) { supervisor.handle_revoked(reason); });
  }

  void on_stored(CommitPtr commit) override {
    // The state store receives the commit first, so that a read that follows a reply waits for it.
    context.state_stores.enqueue_commit(commit);
    if (context.on_stored) context.on_stored(commit);
    post_to_shard(commit->shard(),
                  [commit](ShardSupervisor& supervisor) { supervisor.handle_stored(commit); });
  }

  void abort_orphans(ShardId shard) {
    const schema::AbortOrphansT orphans{.node = context.journal.is_exclusive() ? "" : settings.name,
                                        .incarnation = settings.incarnation};
    node.send_request(shard, make_request({}, std::string(by_server), orphans),
                      [this, shard](const Reply& reply) {
                        if (reply.problem) return abort_orphans(shard);
                        if (--unrecovered_shard_count) return;
                        are_runners_started = true;
                        for (const auto& runner : runners) runner->start();
                        on_ready();
                      });
  }

  void release_executor_slot(const Executor& executor) {
    for (const auto& runner : runners) {
      if (&runner->executor() == &executor) runner->release_slot();
    }
  }

  void start_drain(LoopState& state) {
    state.drain_started_at = context.clock.steady();
    if (&state == &loops.front()) {
      for (const auto& runner : runners) runner->stop();
    }
    for (ShardId shard = 0; shard < shards.size(); ++shard) {
      if (&get_state(shard) != &state) continue;
      shards[shard].drain();
      if (!shards[shard].handle()) continue;
      // Replies are ordered, so after this one the shard has dispatched every attempt that it had started.
      ++state.undrained_shard_count;
      shards[shard].handle()->send_request(make_request({}, {}, schema::ReportsT{}),
                                           [&state](const Reply&) { --state.undrained_shard_count; });
    }
    state.drain_timer->schedule_in(0);
  }

  void check_drain(LoopState& state) {
    const Millis overtime = context.clock.steady() - state.drain_started_at - settings.drain_grace_ms;
    const bool is_claiming =
        &state == &loops.front() && std::ranges::any_of(runners, &ServiceRunner::is_claiming);
    if ((!state.undrained_shard_count && !is_claiming && state.attempts.is_idle()) ||
        overtime > abort_timeout_ms) {
      if (++drained_loop_count == loops.size()) context.get_main_loop().dispatch(on_drained);
      return;
    }
    if (overtime >= 0) state.attempts.abandon_all();
    state.drain_timer->schedule_in(drain_check_ms);
  }

  Node& node;
  const NodeSettings settings;
  const NodeContext context;
  std::atomic<ServiceMapPtr> services = std::make_shared<const ServiceMap>(settings.services);
  std::deque<ShardSupervisor> shards;
  /// The main loop's comes first.
  std::deque<LoopState> loops;
  std::vector<std::unique_ptr<ServiceRunner>> runners;
  bool are_runners_started = false;
  std::atomic<ShardId> unrecovered_shard_count = context.journal.shard_count();
  std::function<void()> on_ready, on_drained;
  std::atomic<bool> is_draining = false;
  std::atomic<std::size_t> drained_loop_count = 0;
};

Node::Node(NodeSettings settings, NodeContext context)
    : impl_(std::make_unique<Impl>(*this, std::move(settings), std::move(context))) {}

Node::~Node() = default;

void Node::run_service(const std::string& service, std::uint32_t concurrency, Executor& executor) {
  impl_->runners.push_back(std::make_unique<ServiceRunner>(
      *this, impl_->context, impl_->loops.front().attempts, service, concurrency, executor));
  if (impl_->are_runners_started && !impl_->is_draining) impl_->runners.back()->start();
}

void Node::start(std::function<void()> ready) {
  Loop& main_loop = impl_->context.get_main_loop();
  if (impl_->settings.is_read_only) {
    impl_->unrecovered_shard_count = 0;
    return main_loop.post(std::move(ready));
  }
  impl_->on_ready = std::move(ready);
  impl_->context.journal.start(*impl_);
  main_loop.dispatch([this] {
    for (ShardId shard = 0; shard < impl_->shards.size(); ++shard) impl_->abort_orphans(shard);
  });
}

void Node::drain(std::function<void()> done) {
  impl_->on_drained = std::move(done);
  impl_->is_draining = true;
  for (Impl::LoopState& state : impl_->loops)
    state.loop.dispatch([this, &state] { impl_->start_drain(state); });
}

void Node::begin_handover(ShardId shard, std::function<void()> done) {
  impl_->post_to_shard(
      shard, [done = std::move(done)](ShardSupervisor& supervisor) { supervisor.begin_handover(done); });
}

void Node::send_request(Request request, ReplyHandler reply) {
  Impl::LoopState& state = impl_->get_current_state();
  state.loop.dispatch([&state, request = std::move(request), reply = std::move(reply)] mutable {
    state.partition_router.send_request(std::move(request), std::move(reply));
  });
}

void Node::send_request(ShardId shard, Request request, ReplyHandler reply) {
  if (schema::ClaimT* claim = request.body.AsClaim()) claim->node = impl_->settings.name;
  if (request.next_claim) request.next_claim->body.AsClaim()->node = impl_->settings.name;
  impl_->send_on_shard_loop(&ShardRouter::send_request, shard, std::move(request), std::move(reply));
}

void Node::try_request(ShardId shard, Request request, ReplyHandler reply) {
  if (schema::ClaimT* claim = request.body.AsClaim()) claim->node = impl_->settings.name;
  impl_->send_on_shard_loop(&ShardRouter::try_request, shard, std::move(request), std::move(reply));
}

void Node::send_local_request(ShardId shard, Request request, ReplyHandler reply) {
  impl_->send_on_shard_loop(&ShardRouter::send_local_request, shard, std::move(request), std::move(reply));
}

void Node::set_members(const std::vector<Member>& members) {
  for (ShardId shard = 0; shard < impl_->shards.size(); ++shard)
    impl_->post_to_shard(shard, [members](ShardSupervisor& supervisor) { supervisor.set_members(members); });
}

void Node::update_placements() {
  impl_->context.get_main_loop().post([this] {
    for (const auto& runner : impl_->runners) runner->update_settings();
  });
}

void Node::update_service(const std::string& domain, const std::string& name) {
  for (ShardId shard = 0; shard < impl_->shards.size(); ++shard)
    impl_->post_to_shard(shard,
                         [=](ShardSupervisor& supervisor) { supervisor.update_service(domain, name); });
  update_placements();
}

void Node::set_services(ServiceMapPtr services) {
  impl_->services = std::move(services);
  update_service({}, {});
}

ServiceMapPtr Node::get_services() const { return impl_->services; }

void Node::check_deadlines() {
  for (ShardId shard = 0; shard < impl_->shards.size(); ++shard) {
    impl_->get_state(shard).loop.dispatch([&supervisor = impl_->shards[shard]] {
      if (supervisor.handle()) supervisor.handle()->process_pending_work();
    });
  }
}

const NodeSettings& Node::settings() const { return impl_->settings; }

Loop& Node::get_current_loop() const { return impl_->get_current_state().loop; }

bool Node::is_serving() const {
  // On one machine a shard is unloaded only while the journal cannot be written.
  const bool is_writable = !impl_->context.journal.is_exclusive() ||
                           std::ranges::all_of(impl_->shards, &ShardSupervisor::is_loaded);
  return (is_writable || impl_->settings.is_read_only) && !impl_->unrecovered_shard_count &&
         !impl_->is_draining;
}

bool Node::owns_shard(ShardId shard) const { return impl_->shards.at(shard).is_loaded(); }

std::vector<ShardId> Node::list_owned_shards() const {
  std::vector<ShardId> shards;
  for (ShardId shard = 0; shard < impl_->shards.size(); ++shard) {
    if (owns_shard(shard)) shards.push_back(shard);
  }
  return shards;
}

}  // namespace waybill
