#include "tests/simulation/seed.hpp"

#include <algorithm>
#include <deque>

#include "tests/simulation/acknowledgement_audit.hpp"
#include "tests/simulation/random_workload.hpp"
#include "tests/simulation/remote_worker.hpp"
#include "tests/simulation/workflow_worker.hpp"

namespace waybill::simulation {
namespace {

constexpr Millis fault_phase_ms = 6'000;
constexpr int fault_phase_request_count = 30;
constexpr Millis recovery_phase_ms_max = 400'000;

bool needs_scaled_cluster(const World& world) { return world.bug >= PlantedBug::serves_deleted_copy; }

ClusterOptions make_random_options(World& world, std::size_t node_count, ShardId shard_count) {
  ClusterOptions options{.loop_count = world.random_choice({1UZ, 1UZ, 2UZ, 3UZ})};
  const double probability = needs_scaled_cluster(world) ? 1 : 0.6;
  if (node_count > 1 && world.random_bool(probability))
    options.standby_count = world.random_choice({0, 1, 1});
  if (shard_count > 1 && world.random_bool(probability))
    options.partitioned_services[std::string(claimed_service)].partition_count =
        2 + world.random_below(shard_count - 1);
  return options;
}

NodeSettings make_random_settings(World& world, const ClusterOptions& options) {
  NodeSettings settings{.drain_grace_ms = 30};
  if (world.random_bool(0.5)) settings.commit_bytes_eager_min = 400;
  if (options.partitioned_services.empty() && world.random_bool(0.5)) {
    ServiceSettings& service = settings.services[std::string(claimed_service)];
    service.concurrency = world.random_below(3);
    service.concurrency_per_key = world.random_below(3);
    if (world.random_bool(0.3)) service.rate = test::to_unique_ptr(schema::RateT{.limit = 3, .per_ms = 500});
  }
  return settings;
}

class SeedRun {
 public:
  explicit SeedRun(World& world)
      : world_(world),
        node_count_(needs_scaled_cluster(world) ? 3 : world.random_choice({1, 1, 2, 2, 3})),
        shard_count_(needs_scaled_cluster(world) ? 4 : world.random_choice({1, 1, 1, 1, 2, 2, 3, 4})),
        options_(make_random_options(world, node_count_, shard_count_)),
        cluster_(world, make_random_settings(world, options_), node_count_, shard_count_, options_) {
    add_domain("default");
    if (world.random_bool(0.25)) add_domain("sales");
  }

  void run_fault_phase() {
    world_.faults = {.delay = world_.random_choice({0.0, 0.1, 0.6}),
                     .long_delay = world_.random_choice({0.0, 0.0, 0.01}),
                     .failed_append = world_.random_choice({0.0, 0.02, 0.1}),
                     .failed_read = world_.random_choice({0.0, 0.0, 0.01}),
                     .lost_reply = world_.random_choice({0.0, 0.03, 0.15}),
                     .failed_sync = world_.random_choice({0.0, 0.1})};
    if (!options_.partitioned_services.empty())
      world_.faults.lost_attempts = world_.random_choice({0.0, 0.4});
    cluster_.next_plan = [this] { return make_faulty_plan(); };
    // Requests and faults come in bursts, to provoke races between them.
    Millis start_ms = 0;
    const double fault_probability = world_.random_choice({0.0, 0.08, 0.2});
    steps_wall_clock_ = world_.random_bool(0.3);
    for (int request = 0; request < fault_phase_request_count; ++request) {
      start_ms =
          std::min(fault_phase_ms - 10, start_ms + world_.random_below(world_.random_choice({1, 10, 1'000})));
      world_.schedule_timer(start_ms,
                            [this] { users_[world_.random_below(users_.size())].send_random_request(); });
      if (world_.random_bool(fault_probability))
        world_.schedule_timer(start_ms + world_.random_below(world_.random_choice({1, 10})),
                              [this] { inject_node_fault(); });
    }
    world_.run_for(fault_phase_ms);
  }

  void run_recovery_phase() {
    world_.trace("fault injection stops");
    world_.faults = {};
    cluster_.next_plan = [] { return AttemptPlan{}; };
    if (world_.total_backward_step()) world_.step_wall_clock(world_.total_backward_step());
    for (Millis elapsed_ms = 0; elapsed_ms < recovery_phase_ms_max && world_.failure.empty() && !has_ended();
         elapsed_ms += 1'000) {
      for (std::size_t node = 0; node < node_count_; ++node) cluster_.start(node);
      for (RandomWorkload& users : users_) users.unblock_remaining_tasks();
      world_.run_for(1'000);
    }
    for (const auto& [id, task] : history().tasks) {
      world_.require(!task.is_unfinished(), "{} never finishes: it stays {} and {}", task.name(),
                     get_status_name(task.state.status), EnumNameRunState(task.state.run_state));
    }
    if (world_.failure.empty()) check_final_acknowledgements(world_, history());
    const std::string assignment_fault = cluster_.find_assignment_fault();
    world_.require(assignment_fault.empty(), "the assignment never converges: {}", assignment_fault);
    world_.require(cluster_.are_all_serving(), "a node or a shard never recovers");
    world_.require(!client_.pending_count(), "a request is never answered");
    for (const auto& [id, task] : history().tasks)
      users_[task.domain() != "default"].describe_via_shard(task);
    world_.run_for(0);
  }

  History& history() { return cluster_.history(); }
  Client& client() { return client_; }

 private:
  void add_domain(const std::string& domain) {
    users_.emplace_back(world_, history(), client_, domain);
    const auto add_worker = [&](schema::ClaimT claim) {
      workers_.emplace_back(world_, client_, cluster_.next_plan, domain, std::move(claim));
    };
    add_worker({.worker = "w1", .services = {std::string(claimed_service)}});
    if (world_.random_bool(0.5)) add_worker({.worker = "w2", .services = {std::string(claimed_service)}});
    if (users_.back().has_workflows())
      workflow_workers_.emplace_back(world_, client_, cluster_.next_plan, domain);
    if (world_.random_bool(0.3)) add_worker({.worker = "collector", .queue = std::string(queue_name)});
  }

  AttemptPlan make_faulty_plan() {
    using enum schema::ReportStatus;
    return {.duration = world_.random_bool(0.003)
                            ? 70'000
                            : world_.random_below(world_.random_choice({1, 30, 600, 2'500})),
            .result = world_.random_bool(0.85)
                          ? world_.random_choice({success, success, fail})
                          : world_.random_choice({aborted, aborted, returned, not_started}),
            .handles_interrupts = world_.random_bool(0.7),
            .reports_progress = world_.random_bool(0.4)};
  }

  void inject_node_fault() {
    const std::size_t node = world_.random_below(node_count_);
    const Millis duration = world_.random_below(world_.random_choice({1, 300, 1'500}));
    const int kind = world_.random_below(steps_wall_clock_ ? 7 : 5);
    if (kind >= 5)
      return world_.step_wall_clock(world_.random_choice({-86'400'000, -700, -20, 700, 86'400'000}));
    if (kind == 4) {
      cluster_.freeze(node, duration);
    } else if (kind == 3) {
      cluster_.shut_down(node);
    } else if (kind < 2 || node_count_ == 1) {
      cluster_.crash(node);
    }
    world_.schedule_timer(duration + (kind == 3 ? 50 : 0), [this, node] { cluster_.start(node); });
    if (node_count_ > 1 && (kind == 2 || world_.random_bool(0.5))) {
      const ShardId shard = world_.random_below(shard_count_);
      const Millis notification_delay = world_.random_choice({0, 3'000});
      cluster_.move_shard(shard, world_.random_below(node_count_), notification_delay);
    }
  }

  bool has_ended() {
    const auto is_schedule = [](const auto& entry) {
      return entry.second.latest() && entry.second.latest()->schedule;
    };
    return cluster_.are_all_serving() && !client_.pending_count() && world_.is_idle() &&
           cluster_.find_assignment_fault().empty() &&
           std::ranges::none_of(history().entities, is_schedule) &&
           std::ranges::none_of(history().tasks, [](const auto& entry) {
             return entry.second.is_unfinished() ||
                    is_acknowledgement_pending(entry.second.state.acknowledgement);
           });
  }

  World& world_;
  std::size_t node_count_;
  ShardId shard_count_;
  ClusterOptions options_;
  bool steps_wall_clock_ = false;
  SimulatedCluster cluster_;
  Client client_{world_, cluster_};
  std::deque<RandomWorkload> users_;
  std::deque<RemoteWorker> workers_;
  std::deque<WorkflowWorker> workflow_workers_;
};

}  // namespace

SeedResult run_seed(std::uint64_t seed, PlantedBug bug, bool tracing) {
  World world(seed);
  world.bug = bug;
  world.tracing = tracing;
  world.shuffled = true;
  SeedRun run(world);
  if (seed % 3 == 2) run.client().next_claim_probability = 0.8;
  run.run_fault_phase();
  run.run_recovery_phase();

  SeedResult result{.failure = world.failure};
  for (const auto& commits : run.history().commits) {
    // The commits' own hashes have random salts.
    for (const CommitPtr& commit : commits) {
      result.journal_hash = fast_hash(as_bytes(commit->header().at()), result.journal_hash);
      commit->for_each_frame(
          [&](const Frame& frame) { result.journal_hash = fast_hash(frame.body, result.journal_hash); });
    }
  }
  result.events = run.history().event_counts;
  result.next_claim_attempt_count = run.client().next_claim_attempt_count();
  return result;
}

}  // namespace waybill::simulation
