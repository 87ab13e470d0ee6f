// A worker whose workflow awaits a child, then a signal with a timeout, and compensates for an interrupt.
#pragma once

#include "tests/simulation/client.hpp"

namespace waybill::simulation {

class WorkflowWorker {
 public:
  WorkflowWorker(World& world, Client& client, const std::function<AttemptPlan()>& next_plan,
                 std::string domain);

 private:
  struct Run;
  using RunPtr = std::shared_ptr<Run>;

  void claim_next();
  void start_runs(const Reply& claim_reply);
  /// Sends the one request that follows from the run's history.
  void advance_run(const RunPtr& run);
  void submit_child(const RunPtr& run);
  void send_report(const RunPtr& run, schema::ReportStatus status, schema::WorkflowReportT report = {});

  World& world_;
  Client& client_;
  const std::function<AttemptPlan()>& next_plan_;
  std::string domain_;
  /// The latest long poll.
  schema::ClaimT claim_;
  std::uint64_t claim_count_ = 0;
};

}  // namespace waybill::simulation
