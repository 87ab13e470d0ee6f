#include "tests/simulation/simulated_cluster.hpp"

#include <algorithm>

#include "tests/simulation/acknowledgement_audit.hpp"
#include "tests/simulation/idle_audit.hpp"
#include "tests/simulation/simulated_threads.hpp"
#include "tests/simulation/simulated_views.hpp"

namespace waybill::simulation {
namespace {

std::string get_node_name(std::size_t node) { return std::string(1, 'a' + node); }

Reply make_connection_lost_reply() {
  return make_error_reply({ErrorKind::unavailable, "connection_lost", "the connection was lost"});
}

void swap_stale_tokens(History& history, Request& request) {
  if (!request.body.AsReports()) return;
  for (const auto& report : request.body.AsReports()->reports) {
    if (report->status == schema::ReportStatus::progress) continue;
    const AttemptRecord& latest = history.tasks.at(report->task).attempts.back();
    if (!latest.end_commit) report->token = latest.token;
  }
}

void plant_forwarding_bug(PlantedBug bug, Request& request) {
  if (schema::SubmitT* submit = request.body.AsSubmit(); submit && bug == PlantedBug::stores_dry_run)
    submit->dry_run = false;
  schema::ClaimT* claim = request.body.AsClaim();
  if (!claim || claim->incarnation) return;
  if (bug == PlantedBug::drops_forwarded_claim_id && !claim->max) claim->claim_id.clear();
  if (bug == PlantedBug::ignores_forwarded_watch && !claim->max && claim->wait_ms)
    claim->services = {"other"};
}

}  // namespace

/// One incarnation of a node, from its start to its crash.
struct SimulatedCluster::NodeProcess final : Peers {
  NodeProcess(SimulatedCluster& owner, const NodeSettings& settings, ShardSet initial_shards)
      : cluster(owner),
        threads(owner.world_, owner.loop_count_, is_crashed),
        journal(owner.world_, owner.store_, settings.name, initial_shards, is_crashed),
        views(owner.world_, owner.history_, journal, is_crashed),
        partners(owner.world_, owner.effect_audit_, owner.next_plan, is_crashed),
        commands(owner.world_, owner.effect_audit_, owner.next_plan, is_crashed),
        node(std::in_place, settings,
             NodeContext{.loops = threads.list_actor_loops(),
                         .run_in_background = std::bind_front(&SimulatedThreads::run_in_background, &threads),
                         .get_placement = std::bind_front(&NodeProcess::get_placement, this, settings.name),
                         .clock = owner.world_.clock,
                         .journal = journal,
                         .state_stores = views,
                         .deliveries = partners,
                         .peers = owner.store_.exclusive ? nullptr : this,
                         .find_service = std::bind_front(&NodeProcess::find_service, this)}) {}

  void forward(ShardId shard, const Request& request, Loop& loop, ReplyHandler reply) override {
    cluster.forward(*this, shard, request, loop, std::move(reply));
  }

  PlacementPtr get_placement(const std::string& node_name, std::string_view domain) const {
    Placement placement = cluster.history_.get_placement(domain);
    if (cluster.world_.bug == PlantedBug::nodes_disagree_on_placement && node_name == get_node_name(0))
      placement.services.clear();
    return std::make_shared<const Placement>(std::move(placement));
  }

  std::shared_ptr<const Entity> find_service(std::string_view domain, std::string_view name) const {
    const Entity* service = cluster.history_.get_entity(EntityType::service, domain, name).latest();
    return service ? std::make_shared<const Entity>(*service) : nullptr;
  }

  SimulatedCluster& cluster;
  bool is_crashed = false;
  SimulatedThreads threads;
  SimulatedJournal journal;
  SimulatedViews views;
  SimulatedExecutor partners, commands;
  std::optional<Node> node;
  /// Unanswered requests, by serial number.
  std::map<std::uint64_t, ReplyHandler> pending_requests;
  std::uint64_t request_count = 0;
};

SimulatedCluster::SimulatedCluster(World& world, NodeSettings settings, std::size_t node_count,
                                   ShardId shard_count, ClusterOptions options)
    : world_(world),
      settings_(std::move(settings)),
      loop_count_(options.loop_count),
      history_(shard_count),
      store_{history_, node_count == 1, {}, [this](const CommitPtr& commit) { store(commit); }},
      running_(node_count) {
  settings_.keyring = keyring;
  history_.partitioned_services = std::move(options.partitioned_services);
  if (options.standby_count)
    assignment_.emplace(world, shard_count, *options.standby_count,
                        std::bind_front(&SimulatedCluster::set_owner, this));
  for (ShardId shard = 0; shard < shard_count; ++shard)
    store_.owners.push_back(assignment_ ? "" : get_node_name(shard % node_count));
  for (std::size_t node = 0; node < node_count; ++node) start(node);
  world.after_each_step = [this] {
    if (!history_.partitioned_services.empty()) partition_audit_.check_step(are_all_shards_reachable());
    check_if_idle();
  };
}

SimulatedCluster::~SimulatedCluster() {
  world_.tracing = false;
  for (std::size_t node = 0; node < running_.size(); ++node) {
    if (running_[node]) running_[node]->pending_requests.clear();
    crash(node);
  }
}

void SimulatedCluster::start(std::size_t node) {
  if (running_[node]) return;
  NodeSettings settings = settings_;
  settings.name = get_node_name(node);
  settings.incarnation = processes_.size() + 1;
  world_.trace("{} starts as incarnation {}", settings.name, settings.incarnation);
  const ShardSet initial_shards = assignment_ ? assignment_->get_initial_shards(settings.name)
                                              : make_full_shard_set(store_.owners.size());
  NodeProcess& process =
      *(running_[node] =
            processes_.emplace_back(std::make_unique<NodeProcess>(*this, settings, initial_shards)).get());

  std::vector<CommitNumber> initial_heads;
  for (const auto& commits : history_.commits) initial_heads.push_back(commits.size());
  process.node->run_service(std::string(local_service), 2, process.commands);
  process.node->start([this, &process, initial_heads] {
    effect_audit_.check_ready(process.node->settings(), initial_heads);
  });
  if (assignment_) {
    assignment_->add_node(settings.name, settings.incarnation, process.journal,
                          [&process] { return process.threads.is_idle(); });
  }
  broadcast_members();
}

void SimulatedCluster::crash(std::size_t node) {
  NodeProcess* process = std::exchange(running_[node], nullptr);
  if (!process) return;
  world_.trace("{} crashes", get_node_name(node));
  process->is_crashed = true;
  if (assignment_) assignment_->remove_node(get_node_name(node));
  process->threads.drop_pending_work();
  process->node.reset();
  for (const auto& [serial, reply] : std::exchange(process->pending_requests, {}))
    reply(make_connection_lost_reply());
  broadcast_members();
}

void SimulatedCluster::shut_down(std::size_t node) {
  NodeProcess* process = running_[node];
  if (!process || !process->node->is_serving()) return;
  world_.trace("{} drains", get_node_name(node));
  if (assignment_) assignment_->set_leaving(get_node_name(node));
  const Millis exit_delay = assignment_ ? world_.random_choice({0, 50, 500}) : 0;
  process->node->drain(
      [=, this] { world_.schedule_work(exit_delay, [=, this] { crash(node); }, &process->is_crashed); });
}

void SimulatedCluster::freeze(std::size_t node, Millis duration) {
  world_.trace("{} freezes for {} ms", get_node_name(node), duration);
  if (!running_[node]) return;
  running_[node]->threads.freeze(duration);
  if (assignment_) assignment_->freeze_node(get_node_name(node), duration);
}

void SimulatedCluster::move_shard(ShardId shard, std::size_t node, Millis notification_delay) {
  if (NodeProcess* old_owner = find_owner(shard); old_owner && old_owner != running_[node])
    old_owner->journal.delay_notifications(notification_delay);
  set_owner(shard, get_node_name(node));
  if (assignment_) assignment_->restore_owners(world_.random_below(3'000));
}

void SimulatedCluster::set_owner(ShardId shard, const std::string& name) {
  if (std::exchange(store_.owners[shard], name) == name) return;
  for (NodeProcess* process : running_) {
    if (process)
      process->journal.poll(
          shard, process == find_owner(shard) ? world_.random_latency() : world_.random_below(2'000));
  }
}

SimulatedCluster::NodeProcess* SimulatedCluster::find_owner(ShardId shard) const {
  return store_.owners[shard].empty() ? nullptr : running_[store_.owners[shard].front() - 'a'];
}

void SimulatedCluster::broadcast_members() {
  if (store_.exclusive) return;
  std::vector<Member> members;
  for (const NodeProcess* process : running_) {
    if (process) members.push_back({process->node->settings().name, {}});
  }
  for (NodeProcess* process : running_) {
    if (process) process->node->set_members(members);
  }
}

void SimulatedCluster::store(const CommitPtr& commit) {
  journal_audit_.store(commit);
  if (world_.failure.empty()) partition_audit_.check_commit(*commit);
  for (NodeProcess* process : running_) {
    if (process) process->journal.poll(commit->shard(), world_.random_latency());
  }
  commit->for_each_frame([&](const Frame& frame) {
    const auto* entity =
        frame.kind == FrameKind::change ? get_root<schema::Change>(frame.body).entity() : nullptr;
    if (!entity || entity->subject() != EntityType::service) return;
    for (NodeProcess* process : running_) {
      if (process) process->node->update_service(entity->domain()->str(), entity->name()->str());
    }
  });
}

void SimulatedCluster::send_request(Request request, ReplyHandler reply) {
  world_.schedule_work(world_.random_latency(),
                       [this, request = std::move(request), reply = std::move(reply)]() mutable {
                         send_request_now(std::move(request), std::move(reply));
                       });
}

void SimulatedCluster::send_request_now(Request request, ReplyHandler reply) {
  if (schema::ClaimT* claim = request.body.AsClaim()) claim->waiter = ++waiter_count_;
  const auto sent = std::make_shared<const Request>(request);
  partition_audit_.record_request(*sent);
  if (sent->next_claim) partition_audit_.record_request(*sent->next_claim);
  if (world_.bug == PlantedBug::accepts_stale_token) swap_stale_tokens(history_, request);
  handle_request(running_[world_.random_below(running_.size())], std::nullopt, std::move(request),
                 [this, sent, send_point = effect_audit_.get_send_point(),
                  send_reply = add_network_faults(std::move(reply))](Reply response) {
                   effect_audit_.check_reply(*sent, send_point, response);
                   partition_audit_.check_reply(*sent, response);
                   if (sent->next_claim) {
                     world_.require(response.next_claim || response.problem,
                                    "the next_claim of {} has no reply", sent->by);
                     // A problem without a `next_claim` applies to both parts.
                     const Reply& claim_reply = response.next_claim ? *response.next_claim : response;
                     effect_audit_.check_reply(*sent->next_claim, send_point, claim_reply);
                     partition_audit_.check_reply(*sent->next_claim, claim_reply);
                   }
                   send_reply(std::move(response));
                 });
}

void SimulatedCluster::forward(NodeProcess& from, ShardId shard, Request request, Loop& loop,
                               ReplyHandler reply) {
  plant_forwarding_bug(world_.bug, request);
  NodeProcess* owner = find_owner(shard);
  auto send_reply = add_network_faults(
      [&from, &loop, reply = std::move(reply)](Reply response) {
        if (!from.is_crashed)
          loop.post([reply, response = std::move(response)]() mutable { reply(std::move(response)); });
      },
      [this, by = request.by] { partition_audit_.record_peer_failure(by); });
  world_.schedule_work(world_.random_latency(),
                       [=, this, request = std::move(request), send_reply = std::move(send_reply)]() mutable {
                         handle_request(owner, shard, std::move(request), std::move(send_reply));
                       });
}

void SimulatedCluster::handle_request(NodeProcess* process, std::optional<ShardId> forwarded, Request request,
                                      ReplyHandler reply) {
  if (!process || process->is_crashed)
    return reply(make_error_reply({ErrorKind::unavailable, std::string(no_owner_code), "the node is down"}));
  const std::uint64_t serial = ++process->request_count;
  process->pending_requests[serial] = std::move(reply);
  const auto response = [this, process, serial](Reply result) {
    const auto pending = process->pending_requests.extract(serial);
    if (world_.require(!pending.empty(), "a request was answered twice")) pending.mapped()(std::move(result));
  };
  // Each of a server's loops accepts connections.
  process->threads.pick_loop().run_now([&] {
    if (forwarded) return process->node->send_local_request(*forwarded, std::move(request), response);
    process->node->send_request(std::move(request), response);
  });
}

ReplyHandler SimulatedCluster::add_network_faults(ReplyHandler handler, World::Action on_lost) {
  return [this, handler = std::move(handler), on_lost = std::move(on_lost)](Reply reply) mutable {
    if (world_.random_bool(world_.faults.lost_reply)) {
      reply = make_connection_lost_reply();
      if (on_lost) on_lost();
    }
    world_.schedule_work(
        world_.random_latency(),
        [handler = std::move(handler), reply = std::move(reply)]() mutable { handler(std::move(reply)); });
  };
}

bool SimulatedCluster::are_all_serving() const {
  std::size_t shards = 0;
  for (const NodeProcess* process : running_) {
    if (!process || !process->node->is_serving()) return false;
    shards += process->node->list_owned_shards().size();
  }
  return shards == history_.commits.size();
}

bool SimulatedCluster::are_all_shards_reachable() const {
  for (ShardId shard = 0; shard < store_.owners.size(); ++shard) {
    const NodeProcess* owner = find_owner(shard);
    if (!owner || !owner->node->owns_shard(shard)) return false;
  }
  return are_all_serving();
}

void SimulatedCluster::check_if_idle() {
  // A shard may take one second to detect a wall-clock step.
  const std::optional<Millis> last_step_time = world_.last_wall_clock_step();
  if (last_step_time && world_.clock.steady() <= *last_step_time + 1'000) return;
  if (!world_.is_idle() || !are_all_serving()) return;
  check_idle(world_, history_);
  check_acknowledgement_deadlines(world_, history_);
}

}  // namespace waybill::simulation
