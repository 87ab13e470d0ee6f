// A complete engine on a real journal, with a test clock.
#pragma once

#include <future>
#include <thread>

#include <boost/test/unit_test.hpp>

#include "tests/support/broker.hpp"
#include "tests/support/files.hpp"
#include "tests/support/node_requests.hpp"
#include "tests/support/test_clock.hpp"
#include "tools/server/engine/engine.hpp"

namespace waybill::test {

class ClockedEngine {
 public:
  ClockedEngine() {
    settings_.data = directory_.path();
    settings_.shard_count = 1;
    settings_.secret = std::string(32, 's');
    if (is_kafka_journal())
      settings_.kafka = {.brokers = get_test_brokers(), .topic_prefix = make_topic_prefix()};
    start();
  }

  ~ClockedEngine() {
    stop();
    if (settings_.kafka) delete_topics(settings_.kafka->topic_prefix);
  }

  void restart() {
    stop();
    start();
  }

  void advance(Millis duration) {
    clock.advance(duration);
    engine_->node().check_deadlines();
  }

  template <class Body>
  Reply send_request(Body body) {
    std::promise<Reply> promise;
    engine_->node().send_request(make_request("default", "tester", std::move(body)),
                                 [&](Reply reply) { promise.set_value(std::move(reply)); });
    Reply reply = promise.get_future().get();
    BOOST_REQUIRE_MESSAGE(!reply.problem, (reply.problem ? reply.problem->detail : ""));
    return reply;
  }

  /// Claims an attempt and reports it as failed. Returns false if no attempt is available.
  bool fail_next_attempt() {
    const Reply reply = send_request(schema::ClaimT{.worker = "w", .services = {"report"}});
    for (const auto& attempt : reply.attempts) {
      send_request(make_reports(make_report(attempt->task, attempt->token, schema::ReportStatus::fail)));
    }
    return !reply.attempts.empty();
  }

  TestClock clock;

 private:
  void start() {
    std::promise<void> ready;
    engine_.emplace(settings_, clock);
    loop_ = std::thread([&] { engine_->run([&] { ready.set_value(); }); });
    ready.get_future().get();
  }

  void stop() {
    engine_->stop();
    loop_.join();
    engine_.reset();
  }

  TempDirectory directory_;
  EngineSettings settings_;
  std::optional<Engine> engine_;
  std::thread loop_;
};

}  // namespace waybill::test
