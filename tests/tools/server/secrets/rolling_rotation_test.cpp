// Rotates the secret of a three-node cluster that is under delivery load.
#include <thread>

#include "tests/cluster/three_node_cluster.hpp"
#include "tests/tools/server/secrets/secrets.hpp"

namespace waybill::test {
namespace {

struct RollingRotationFixture : ThreeNodeCluster {
  RollingRotationFixture() : ThreeNodeCluster({.environment = only_old_secret}) {
    for (const std::string& domain : domains) put_partner(a, domain);
    submitter = std::jthread([this](const std::stop_token& stop) {
      for (std::size_t index = 0; !stop.stop_requested(); ++index, sleep_ms(10)) submit_delivery(index);
    });
  }

  void put_partner(const Api& node, const std::string& domain) const {
    node.put("/v1/partners/acme?domain=" + domain,
             Json{{"url", receiver.url()}, {"headers", {{"X-Key", "key"}}}})
        .ok();
  }

  /// Uses every pair of entry node and domain. Retries with the same key, as the clients do.
  void submit_delivery(std::size_t index) {
    const Json task = {{"partner", "acme"},
                       {"document", {{"content", "hello"}}},
                       {"idempotency_key", std::to_string(index)},
                       {"retry", {{"limit", 0}}}};
    const std::string path = "/v1/tasks?domain=" + domains[index % 3];
    std::size_t node_index = index / 3;
    submitted_count +=
        wait_until([&] { return nodes[node_index++ % 3]->post(path, task).status / 100 == 2; });
  }

  void wait_for_deliveries() const { receiver.wait_for_requests(receiver.request_count() + 18); }

  /// Renews each running attempt's lease, and starts another in each domain.
  void exercise_attempts(const Api& node) {
    for (const Json& attempt : attempts)
      BOOST_TEST(get_value(node.report(attempt, "progress"), "/ok") == true);
    for (const std::string& domain : domains) {
      node.post("/v1/tasks?domain=" + domain, R"({"service":"job"})").ok();
      const Json claim = {{"worker", "w"}, {"services", boost::json::array{"job"}}, {"lease_ms", 600'000}};
      attempts.push_back(get_value(node.post("/v1/claims?domain=" + domain, claim).ok(), "/attempts/0"));
    }
  }

  void roll_node(Server& node, const Environment& environment) {
    restart_with(node, environment);
    wait_until_balanced();
    exercise_attempts(node);
    // The restarted node encrypts credentials that the other nodes must decrypt.
    put_partner(node, domains[&node == &a]);
    wait_for_deliveries();
  }

  void check_start_is_refused(Server& node, const Environment& environment) {
    BOOST_TEST(node.stop() == 0);
    const Environment running_environment = std::exchange(node.options.environment, environment);
    BOOST_TEST(contains(node.launch().wait().err, "WAYBILL_SECRET_PREVIOUS to the old one"));
    node.options.environment = running_environment;
    node.start();
  }

  void check_nothing_failed() {
    submitter = {};
    BOOST_TEST(wait_until([&] {
                 return get_value(a.get("/v1/stats?partner=acme").ok(), "/status/DONE") == submitted_count;
               }),
               a.get("/v1/stats?partner=acme").text);
    BOOST_TEST(std::ranges::all_of(receiver.requests(),
                                   [](const auto& request) { return request.header("x-key") == "key"; }));
    for (const Json& attempt : attempts) BOOST_TEST(get_value(b.report(attempt, "success"), "/ok") == true);
    for (const Server* node : nodes) {
      for (const char* failure :
           {" is held", "rejects this node's ticket", "not from a node of this cluster"})
        BOOST_TEST(!contains(node->read_log(), failure), failure);
    }
  }

  Receiver receiver;
  std::vector<Json> attempts;
  int submitted_count = 0;
  std::jthread submitter;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(rolling_rotation, RollingRotationFixture)

BOOST_AUTO_TEST_CASE(no_delivery_call_or_token_fails_during_two_rolling_restarts) {
  exercise_attempts(a);
  roll_node(a, both_secrets);
  check_start_is_refused(a, only_new_secret);
  roll_node(b, both_secrets);
  BOOST_TEST(describe_secrets(a) == "current 0 needed, previous 3 needed, undecryptable 0");
  BOOST_TEST(JsonBody(get_value(a.get("/v1/secrets").ok(), "/secrets/1/nodes")).text == R"(["node-c"])");

  roll_node(c, both_secrets);
  BOOST_TEST(
      wait_until([&] { return describe_secrets(a) == "current 3 needed, previous 0, undecryptable 0"; }));
  check_start_is_refused(c, only_old_secret);
  for (Server* node : nodes) roll_node(*node, only_new_secret);
  check_nothing_failed();
  BOOST_TEST(get_integer(a.get("/v1/stats?partner=acme").ok(), "/status/DONE") ==
             std::ssize(receiver.requests()));
}

BOOST_AUTO_TEST_CASE(rotation_completes_if_the_last_old_node_is_killed) {
  roll_node(a, both_secrets);
  roll_node(b, both_secrets);
  // A delivery in progress on the killed node would be aborted, whatever its secret.
  submitter = {};
  BOOST_REQUIRE(wait_until(
      [&] { return get_value(a.get("/v1/stats?partner=acme").ok(), "/status/DONE") == submitted_count; }));
  c.kill();
  BOOST_TEST(
      wait_until([&] { return describe_secrets(a) == "current 3 needed, previous 0, undecryptable 0"; }));
  c.options.environment = only_new_secret;
  c.start();
  for (int count = 0; count < 9; ++count) submit_delivery(submitted_count);
  check_nothing_failed();
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
