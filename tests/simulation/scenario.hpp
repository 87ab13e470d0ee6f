// The fixture of the tests that inject a fault at an exact step.
#pragma once

#include <boost/test/unit_test.hpp>

#include "tests/simulation/simulated_cluster.hpp"
#include "tests/support/node_requests.hpp"

namespace waybill::simulation {

/// A cluster (one node by default) with no random faults. The audits still apply.
struct Scenario {
  /// Empty until the reply arrives.
  using ReplySlot = std::shared_ptr<std::optional<Reply>>;

  explicit Scenario(NodeSettings settings = {}, std::size_t nodes = 1, ShardId shard_count = 1,
                    ClusterOptions options = {})
      : cluster(world, std::move(settings), nodes, shard_count, std::move(options)) {
    world.run_for(100);
  }
  ~Scenario() { BOOST_TEST(world.failure == ""); }

  template <class Body>
  ReplySlot send(Body body, std::string by = {}) {
    const auto slot = std::make_shared<std::optional<Reply>>();
    cluster.send_request_now(
        make_request("default", by.empty() ? std::to_string(++request_count) : by, std::move(body)),
        [slot](Reply reply) { *slot = std::move(reply); });
    return slot;
  }

  template <class Body>
  Reply send_and_wait(Body body, std::string by = {}) {
    const ReplySlot slot = send(std::move(body), std::move(by));
    world.run_for(0);
    return std::move(slot->value());
  }

  /// Runs up to `count` steps without advancing the clock. Returns whether all of them ran.
  bool run_steps(int count) {
    while (count > 0 && world.step(world.clock.steady())) --count;
    return count == 0;
  }

  void restart(std::size_t node = 0) {
    cluster.crash(node);
    cluster.start(node);
    world.run_for(0);
  }

  TaskId submit(const test::Spec& spec) {
    return send_and_wait(test::make_submit(test::make_submission(spec))).ids.at(0);
  }
  static schema::ClaimT make_claim() { return {.worker = "w", .services = {"report"}, .lease_ms = 1'000}; }
  std::uint64_t claim_attempt() { return send_and_wait(make_claim()).attempts.at(0)->token; }
  bool report(TaskId task, std::uint64_t token, schema::ReportStatus status) {
    return send_and_wait(test::make_reports(make_signed_report(task, token, status))).results.at(0)->ok;
  }

  const TaskRecord& get_task(TaskId id) { return cluster.history().tasks.at(id); }
  /// Returns the task's event types, separated by spaces.
  std::string get_history(TaskId id) {
    std::string types;
    for (const TaskState& version : get_task(id).versions) {
      if (version.last_log_chunk > version.last) continue;
      types.append(types.empty() ? "" : " ")
          .append(EnumNameEventType(read_event(cluster.history(), id, version.last).type()));
    }
    return types;
  }

  World world{1};
  SimulatedCluster cluster;
  int request_count = 0;
};

}  // namespace waybill::simulation
