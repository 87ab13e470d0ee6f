// Tests how a flood of alerts is coalesced.
#include <fmt/format.h>
#include <boost/test/unit_test.hpp>

#include "events/support/json/document.hpp"
#include "tests/actors/clocked_engine.hpp"

namespace waybill::test {
namespace {

struct AlertScenario : ClockedEngine {
  AlertScenario() {
    schema::ChangeEntityT change = make_entity_change(ChangeType::put, EntityType::service, "pager");
    change.entity->service = to_unique_ptr(schema::ServiceT{});
    change.entity->service->subscriptions.push_back(to_unique_ptr(schema::SubscriptionT{}));
    change.entity->service->subscriptions[0]->type = "waybill.*";
    send_request(change);
    // On Kafka, this makes the node's account cache current.
    restart();
  }

  void fail_job(const std::string& service) {
    send_request(make_submit(make_submission(Spec{.service = service, .retry = Retry{.limit = 0}})));
    const Reply reply = send_request(schema::ClaimT{.worker = "w", .services = {service}});
    send_request(make_reports(
        make_report(reply.attempts.at(0)->task, reply.attempts[0]->token, schema::ReportStatus::fail)));
  }

  /// Describes each new alert by its count and its number of subjects.
  std::string claim_alerts(Millis wait_ms = 0) {
    std::string description;
    const Reply reply = send_request(schema::ClaimT{
        .worker = "w", .services = {"pager"}, .max = 100, .wait_ms = wait_ms, .lease_ms = 3'600'000});
    for (const auto& attempt : reply.attempts) {
      const json::Document alert(attempt->input);
      description += fmt::format("{}/{} ", alert.root()["count"].get_integer(),
                                 alert.root()["alerts"].get_items(1'000).size());
    }
    return description;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(alerts, AlertScenario)

BOOST_AUTO_TEST_CASE(flood_gives_five_alerts_and_then_one_digest_that_outlasts_a_restart) {
  for (int index = 0; index < 8; ++index) fail_job("import");
  for (int index = 0; index < 110; ++index) fail_job(fmt::format("service-{}", index));
  BOOST_TEST(claim_alerts() == "1/1 1/1 1/1 1/1 1/1 ");
  restart();
  advance(59'999);
  BOOST_TEST(claim_alerts() == "");
  advance(1);
  BOOST_TEST(claim_alerts(1'000) == "113/100 ");

  fail_job("import");
  BOOST_TEST(claim_alerts() == "1/1 ");
  advance(120'000);
  restart();
  BOOST_TEST(claim_alerts() == "");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill::test
