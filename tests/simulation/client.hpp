// A client that retries idempotent requests whose outcome is unknown.
#pragma once

#include "tests/simulation/simulated_cluster.hpp"
#include "tests/support/node_requests.hpp"

namespace waybill::simulation {

class Client {
 public:
  Client(World& world, SimulatedCluster& cluster) : world_(world), cluster_(cluster) {}

  template <class Body>
  void send_once(const std::string& domain, Body body) {
    send(make_request(domain, {}, std::move(body)), {});
  }

  /// Retries on a 503, and calls `on_reply` with the first other reply.
  template <class Body>
  void send_with_retry(const std::string& domain, Body body, ReplyHandler on_reply = {}) {
    send_with_retry(std::make_shared<const Request>(make_request(domain, {}, std::move(body))),
                    std::move(on_reply));
  }

  /// Sends the report that ends an attempt. With `next_claim_probability`, the request carries a claim for
  /// one task, and `on_claim_reply` gets the result. That claim is otherwise like `worker_claim`.
  void send_outcome(const std::string& domain, schema::ReportT report, const schema::ClaimT& worker_claim,
                    ReplyHandler on_claim_reply, ReplyHandler on_reply = {}) {
    Request request = make_request(domain, {}, test::make_reports(std::move(report)));
    if (!world_.random_bool(next_claim_probability))
      return send_with_retry(std::make_shared<const Request>(std::move(request)), std::move(on_reply));
    // POST /v1/reports requires a claim_id, and wait_ms=0.
    schema::ClaimT claim = worker_claim;
    claim.max = 1;
    claim.wait_ms = 0;
    claim.claim_id = fmt::format("next{}", ++next_claim_count_);
    request.next_claim = std::make_unique<Request>(make_request(domain, {}, std::move(claim)));
    send_with_next_claim(std::make_shared<const Request>(std::move(request)), std::move(on_claim_reply),
                         std::move(on_reply));
  }

  /// Excludes claims, since some are always pending.
  std::size_t pending_count() const { return pending_count_; }
  /// The number of attempts that workers got in replies to their reports.
  std::uint64_t next_claim_attempt_count() const { return next_claim_attempt_count_; }

  double next_claim_probability = 0;

 private:
  void send(Request request, ReplyHandler on_reply) {
    request.by = fmt::format("r{}", ++request_count_);
    // The audits identify a request by `by`, and either part can be rejected alone.
    if (request.next_claim) request.next_claim->by = request.by + "+claim";
    const bool is_counted = !request.body.AsClaim();
    pending_count_ += is_counted;
    cluster_.send_request(std::move(request),
                          [this, is_counted, on_reply = std::move(on_reply)](Reply reply) {
                            pending_count_ -= is_counted;
                            if (on_reply) on_reply(std::move(reply));
                          });
  }

  void send_with_retry(const std::shared_ptr<const Request>& request, ReplyHandler on_reply) {
    // Simulates a proxy that duplicates the request.
    if (world_.random_bool(world_.faults.lost_reply)) send(*request, {});
    send(*request, [this, request, on_reply = std::move(on_reply)](Reply reply) {
      if (reply.problem && reply.problem->kind == 503) {
        world_.schedule_timer(100 + world_.random_below(1'000),
                              [=, this] { send_with_retry(request, on_reply); });
      } else if (on_reply) {
        on_reply(std::move(reply));
      }
    });
  }

  void send_with_next_claim(const std::shared_ptr<const Request>& request, ReplyHandler on_claim_reply,
                            ReplyHandler on_reply) {
    send_with_retry(request, [=, this](Reply reply) {
      const std::unique_ptr<Reply> claim_reply = std::move(reply.next_claim);
      if (!claim_reply || claim_reply->problem) {
        // The claim may have started attempts, which only a repeat gets.
        send_with_retry(std::make_shared<const Request>(*request->next_claim), on_claim_reply);
      } else if (!claim_reply->attempts.empty() && world_.random_bool(world_.faults.lost_attempts)) {
        return send_with_next_claim(request, on_claim_reply, on_reply);
      } else {
        next_claim_attempt_count_ += claim_reply->attempts.size();
        on_claim_reply(std::move(*claim_reply));
      }
      if (on_reply) on_reply(std::move(reply));
    });
  }

  World& world_;
  SimulatedCluster& cluster_;
  std::uint64_t request_count_ = 0;
  std::uint64_t next_claim_count_ = 0;
  std::uint64_t next_claim_attempt_count_ = 0;
  std::size_t pending_count_ = 0;
};

}  // namespace waybill::simulation
