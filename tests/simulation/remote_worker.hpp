// A worker that claims, renews and reports attempts, and sometimes reports late or never.
#pragma once

#include "tests/simulation/client.hpp"

namespace waybill::simulation {

class RemoteWorker {
 public:
  RemoteWorker(World& world, Client& client, const std::function<AttemptPlan()>& next_plan,
               std::string domain, schema::ClaimT claim)
      : world_(world),
        client_(client),
        next_plan_(next_plan),
        domain_(std::move(domain)),
        claim_(std::move(claim)) {
    claim_next();
  }

 private:
  void claim_next() {
    claim_.max = 1 + world_.random_below(3);
    claim_.wait_ms = 10'000;
    claim_.lease_ms = world_.random_choice({300, 1'000, 3'000});
    claim_.claim_id = world_.random_bool(0.5) ? std::to_string(++claim_count_) : "";
    send_claim();
  }

  void send_claim() {
    client_.send_with_retry(domain_, claim_, [this](const Reply& reply) {
      if (!reply.attempts.empty() && world_.random_bool(world_.faults.lost_attempts)) return send_claim();
      start_attempts(reply);
      world_.schedule_timer(reply.attempts.empty() ? 500 : world_.random_below(300),
                            [this] { claim_next(); });
    });
  }

  void start_attempts(const Reply& reply) {
    for (const auto& attempt : reply.attempts) start_attempt(attempt->task, attempt->token);
  }

  void start_attempt(TaskId task, std::uint64_t token) {
    const AttemptPlan plan = next_plan_();
    if (plan.result == schema::ReportStatus::aborted) return;
    const auto result = std::make_shared<schema::ReportStatus>(plan.result);
    if (plan.reports_progress) {
      world_.schedule_timer(plan.duration / 2, [=, this] {
        client_.send_with_retry(domain_, test::make_reports(make_progress_report(task, token)),
                                [=](const Reply& reply) {
                                  if (reply.results.at(0)->interrupt && plan.handles_interrupts)
                                    *result = schema::ReportStatus::interrupted;
                                });
      });
    }
    world_.schedule_timer(plan.duration, [=, this] {
      client_.send_outcome(domain_, make_signed_report(task, token, *result), claim_,
                           std::bind_front(&RemoteWorker::start_attempts, this));
    });
  }

  World& world_;
  Client& client_;
  const std::function<AttemptPlan()>& next_plan_;
  std::string domain_;
  schema::ClaimT claim_;
  std::uint64_t claim_count_ = 0;
};

}  // namespace waybill::simulation
