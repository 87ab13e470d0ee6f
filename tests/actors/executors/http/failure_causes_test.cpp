// Tests the effect of each HTTP outcome on the delivery's retries and on the partner.
#include <atomic>

#include "tests/support/delivery_fixture.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(failure_causes)

const std::string no_retries = R"("retry":{"limit":0})";
const std::string serial_without_retries = R"("concurrency":1,)" + no_retries;
const std::string repeated_once = "Created Attempted Failed Attempted Succeeded";

struct OAuthGateway : DeliveryFixture {
  /// Issues the tokens t0, t1 and so on.
  Receiver token_endpoint{[](const ReceivedRequest& request) {
    return MockResponse{200, R"({"access_token":"t)" + std::to_string(request.index) + "\"}"};
  }};
  const std::string auth = R"("auth":{"type":"oauth2","client_id":"a","client_secret":"b","token_url":")" +
                           token_endpoint.url() + "\"},";

  Json get_partner(const std::string& name) const { return get("/v1/partners/" + name).ok(); }

  void wait_until_set(const std::string& name, const std::string& field) const {
    BOOST_REQUIRE(wait_until([&] {
      const Json value = get_value(get_partner(name), field);
      return !value.is_null() && value != false;
    }));
  }

  void check_no_retry_used(const Strings& ids) const {
    for (const std::string& id : ids) BOOST_TEST(get_integer(wait_for_status(id, "DONE"), "/retries") == 0);
  }
};

BOOST_FIXTURE_TEST_CASE(status_410_holds_the_partner, OAuthGateway) {
  receiver.set_handler([](const ReceivedRequest&) { return MockResponse{410}; });
  put_partner("p", serial_without_retries).ok();
  const Strings ids = deliver_many("p", 20);
  wait_for_count("p", "HELD", 20);
  BOOST_TEST(contains(get_string(get_partner("p"), "/hold_reason"), "HTTP 410"));
  BOOST_TEST(receiver.request_count() == 1U);

  receiver.set_handler({});
  run_command({"partner", "release", "p"});
  check_no_retry_used(ids);
}

BOOST_FIXTURE_TEST_CASE(only_failures_of_the_partner_open_the_breaker, OAuthGateway) {
  const std::string settings = R"("breaker":{"failures":2,"probe_ms":3600000},)" + serial_without_retries;
  receiver.set_handler(
      [](const ReceivedRequest& request) { return MockResponse{std::stoi(request.target.substr(1))}; });
  for (const std::string status : {"301", "401", "405", "407", "408", "429", "500"}) {
    put_partner(status, settings).ok();
    deliver_many(status, 3);
    wait_until_set(status, "/held_by_breaker");
    wait_for_count(status, "HELD", 3);
  }
  for (const std::string status : {"400", "403", "404", "409", "413", "422"}) {
    put_partner(status, settings).ok();
    deliver_many(status, 3);
    wait_for_count(status, "FAILED", 3);
    BOOST_TEST(get_value(get_partner(status), "/held") == false);
  }

  token_endpoint.set_handler(
      [](const ReceivedRequest&) { return MockResponse{400, R"({"error":"invalid_client"})"}; });
  put_partner("oauth", auth + settings).ok();
  deliver_many("oauth", 20);
  wait_until_set("oauth", "/held_by_breaker");
  wait_for_count("oauth", "HELD", 20);
  BOOST_TEST(token_endpoint.request_count() == 2U);
}

BOOST_FIXTURE_TEST_CASE(status_429_pauses_the_partner_until_retry_after, OAuthGateway) {
  receiver.set_handler([](const ReceivedRequest& request) {
    return request.index ? MockResponse{} : MockResponse{429, "", {{"Retry-After", "1"}}};
  });
  put_partner("p", serial_without_retries).ok();
  check_no_retry_used(deliver_many("p", 20));
  const std::vector<ReceivedRequest> requests = receiver.requests();
  BOOST_TEST(requests.size() == 21U);
  BOOST_TEST(requests[1].received_at - requests[0].received_at >= 1000);

  receiver.set_handler(
      [](const ReceivedRequest&) { return MockResponse{429, "", {{"Retry-After", "3600"}}}; });
  deliver_many("p", 20);
  wait_until_set("p", "/paused_until");
  BOOST_TEST(receiver.request_count() == 22U);
}

BOOST_FIXTURE_TEST_CASE(request_on_a_stale_connection_is_repeated_on_a_new_one, OAuthGateway) {
  for (const MockResponse& disconnect :
       {MockResponse{.fault = MockResponse::Fault::reset}, MockResponse{.raw_chunks = {""}}}) {
    // Each connection serves one request, and is closed when the next one arrives.
    std::array<std::atomic<bool>, 64> is_used{};
    const Receiver partner([&](const ReceivedRequest& request) {
      return is_used.at(request.connection).exchange(true) ? disconnect : MockResponse{};
    });
    put_partner("p", R"("concurrency":4,)" + no_retries, partner.url()).ok();
    const Strings ids = deliver_many("p", 20);
    check_no_retry_used(ids);
    const auto repeat_count =
        std::ranges::count(ids, repeated_once, [&](const auto& id) { return get_history(id); });
    BOOST_TEST(repeat_count > 0);
    BOOST_TEST(partner.request_count() == ids.size() + repeat_count);
  }
}

BOOST_FIXTURE_TEST_CASE(disconnect_on_a_new_connection_or_during_a_reply_uses_a_retry, OAuthGateway) {
  receiver.set_handler([](const ReceivedRequest& request) {
    if (request.body == "0") return MockResponse{.fault = MockResponse::Fault::reset};
    return request.body == "1" ? MockResponse{} : MockResponse{.raw_chunks = {"HTT", ""}};
  });
  put_partner("p", serial_without_retries).ok();
  deliver_many("p", 3);
  wait_for_count("p", "FAILED", 2);
  BOOST_TEST(get_bodies("p") == "0 1 2");
}

BOOST_FIXTURE_TEST_CASE(expired_token_is_replaced_without_a_retry, OAuthGateway) {
  put_partner("p", auth + no_retries).ok();
  wait_for_status(deliver("p"), "DONE");
  receiver.set_handler([](const ReceivedRequest& request) {
    return MockResponse{request.header("authorization") == "Bearer t0" ? 401 : 200};
  });
  const Strings ids = deliver_many("p", 20);
  check_no_retry_used(ids);
  BOOST_TEST(get_history(ids.front()) == repeated_once);
  BOOST_TEST(token_endpoint.request_count() == 2U);

  // A new token that is rejected too is not replaced again.
  receiver.set_handler([](const ReceivedRequest&) { return MockResponse{401}; });
  BOOST_TEST(deliver_expecting_failure("p") == "HTTP 401");
  BOOST_TEST(token_endpoint.request_count() == 3U);
}

BOOST_FIXTURE_TEST_CASE(stale_connection_and_expired_token_together_use_no_retry, OAuthGateway) {
  receiver.set_handler([](const ReceivedRequest& request) {
    if (request.index == 0) return MockResponse{};
    if (request.connection == 0) return MockResponse{.fault = MockResponse::Fault::reset};
    return MockResponse{request.header("authorization") == "Bearer t0" ? 401 : 200};
  });
  put_partner("p", auth + serial_without_retries).ok();
  const Strings ids = deliver_many("p", 2);
  check_no_retry_used(ids);
  BOOST_TEST(get_history(ids.back()) == repeated_once);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
