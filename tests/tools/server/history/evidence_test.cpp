// What a task's attempts say of where they went, what they sent and what came back.
#include <absl/strings/ascii.h>

#include "tests/support/delivery_fixture.hpp"
#include "tests/support/port.hpp"

namespace waybill::test {
namespace {

struct EvidenceFixture : DeliveryFixture {
  boost::json::array list_attempts(const std::string& id) const {
    return get("/v1/tasks/" + id + "/attempts").ok().at("attempts").as_array();
  }

  Json get_only_attempt(const std::string& id, const std::string& expected_status) const {
    wait_for_status(id, expected_status);
    const boost::json::array attempts = list_attempts(id);
    BOOST_REQUIRE(attempts.size() == 1);
    return attempts[0];
  }

  void stop_responding() {
    receiver.set_handler(
        [](const ReceivedRequest&) { return MockResponse{.fault = MockResponse::Fault::no_response}; });
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(evidence, EvidenceFixture)

BOOST_AUTO_TEST_CASE(each_attempt_keeps_its_own_url_and_reply) {
  receiver.set_handler([](const ReceivedRequest& request) {
    return request.target == "/old" ? MockResponse{422, "rejected"}
                                    : MockResponse{201, R"({"receipt":7})", {{"X-Receipt", "7"}}};
  });
  put_partner("p", R"("retry":{"limit":0},"secret":"whsec_c2lnbmluZy1zZWNyZXQtMDEyMzQ1Njc4OQ==")",
              receiver.url("/old"))
      .ok();
  const std::string id = deliver("p");
  wait_for_status(id, "FAILED");
  put_partner("p", "", receiver.url("/new?tenant=7")).ok();
  post("/v1/tasks/" + id + "/restart", "{}").ok();
  wait_for_status(id, "DONE");
  put_partner("p", "", receiver.url("/old")).ok();

  const boost::json::array attempts = list_attempts(id);
  BOOST_REQUIRE(attempts.size() == 2);
  BOOST_TEST(get_string(attempts[0], "/url") == receiver.url("/old"));
  BOOST_TEST(get_integer(attempts[0], "/status_code") == 422);
  BOOST_TEST(get_string(attempts[0], "/output") == "rejected");
  BOOST_TEST(get_string(attempts[0], "/cause") == "document");
  BOOST_TEST(get_string(attempts[1], "/url") == receiver.url("/new?tenant=7"));
  BOOST_TEST(get_string(attempts[1], "/message") == "HTTP 201");
  BOOST_TEST(get_integer(attempts[1], "/output/receipt") == 7);
  BOOST_TEST(get_string(attempts[1], "/response_headers/X-Receipt") == "7");

  std::map<std::string, std::string> recorded_headers;
  for (const auto& [name, value] : attempts[1].at("request_headers").as_object())
    recorded_headers[absl::AsciiStrToLower(std::string(name))] = get_string(value, "");
  BOOST_TEST((recorded_headers == receiver.requests().at(1).headers));

  const std::string shown = run_command({"show", id});
  for (const std::string& text :
       Strings{"Attempt 1: Failed", receiver.url("/new?tenant=7"), "X-Receipt: 7", "webhook-id: " + id})
    BOOST_TEST(contains(shown, text), text << " is not in " << shown);
  BOOST_TEST(parse_json(run_command({"show", id, "--json"})).at("attempts").at(1) == attempts[1]);
}

BOOST_AUTO_TEST_CASE(credentials_are_hidden_even_if_the_partner_echoes_them) {
  receiver.set_handler([](const ReceivedRequest& request) {
    if (request.target == "/token") return MockResponse{200, R"({"access_token":"PRIVATE-bearer"})"};
    const std::string echo =
        request.header("authorization") + " " + request.header("x-tenant") + " " + request.target;
    return MockResponse{200,
                        echo,
                        {{"X-Echo", echo},
                         {"X-Pin", "417"},
                         {"Set-Cookie", "a=PRIVATE-cookie"},
                         {"Location", "/next?sig=PRIVATE"}}};
  });
  const std::string oauth =
      R"({"type":"oauth2","client_id":"a","client_secret":"PRIVATE-client","token_url":")" +
      receiver.url("/token") + "\"}";
  for (const std::string& auth :
       Strings{oauth, R"({"type":"basic","username":"a","password":"PRIVATE-password"})"}) {
    put_partner("p", R"("headers":{"X-Tenant":"PRIVATE-tenant","X-Pin":"417"},"auth":)" + auth,
                receiver.url("/in?region=eu&api_key=PRIVATE-1&t=PRIVATE-0123456789"))
        .ok();
    const Json attempt = get_only_attempt(deliver("p"), "DONE");
    BOOST_TEST(!contains(JsonBody(attempt).text, "PRIVATE"), attempt);
    BOOST_TEST(get_string(attempt, "/url") == receiver.url("/in?region=eu&api_key=[hidden]&t=[hidden]"));
    for (const char* header : {"/request_headers/Authorization", "/request_headers/X-Pin",
                               "/response_headers/X-Pin", "/response_headers/Set-Cookie"})
      BOOST_TEST(get_string(attempt, header) == "[hidden]");
    BOOST_TEST(get_string(attempt, "/response_headers/X-Echo")
                   .ends_with(" [hidden] [hidden] /in?region=eu&api_key=[hidden]&[hidden]"));
  }
}

BOOST_AUTO_TEST_CASE(repeated_invalid_and_oversized_response_headers_are_stored_as_json) {
  receiver.set_handler([](const ReceivedRequest&) {
    return MockResponse{
        .raw_chunks = {"HTTP/1.1 204 No Content\r\nVia: a\r\nvia: b\r\nno colon\r\nX-Name: \xff\r\nX-Long: " +
                       std::string(100'000, 'x') + "\r\n\r\n"}};
  });
  put_partner("p").ok();
  BOOST_TEST(get_only_attempt(deliver("p"), "DONE").at("response_headers") ==
             parse_json(R"({"Via":"a, b","X-Name":"\ufffd","[omitted]":"100012 bytes"})"));
}

BOOST_AUTO_TEST_CASE(a_request_is_recorded_only_if_it_was_sent) {
  const ReservedPort closed_port;
  const std::string closed_url = "http://127.0.0.1:" + std::to_string(closed_port.number()) + "/";
  put_partner("closed", R"("retry":{"limit":0})", closed_url).ok();
  const Json unsent = get_only_attempt(deliver("closed"), "FAILED");
  BOOST_TEST(get_string(unsent, "/url") == closed_url);
  BOOST_TEST((unsent.at("request_headers").is_null() && unsent.at("status_code").is_null()));

  receiver.set_handler(
      [](const ReceivedRequest&) { return MockResponse{.fault = MockResponse::Fault::reset}; });
  put_partner("p", R"("retry":{"limit":0})").ok();
  const std::string id = deliver("p");
  const Json unanswered = get_only_attempt(id, "FAILED");
  BOOST_TEST(get_string(unanswered, "/request_headers/webhook-id") == id);
  BOOST_TEST((unanswered.at("response_headers").is_null() && unanswered.at("status_code").is_null()));
}

BOOST_AUTO_TEST_CASE(an_attempt_has_its_url_while_in_progress_and_after_a_crash) {
  stop_responding();
  put_partner("p").ok();
  const std::string id = deliver("p", "hello", R"("on_abort":"stay")");
  receiver.wait_for_requests(1);
  put_partner("p", "", receiver.url("/other")).ok();
  const Json running = get_only_attempt(id, "DELIVERING");
  BOOST_TEST((running.at("outcome").is_null() && running.at("ended_at").is_null()));
  BOOST_TEST(get_string(running, "/url") == receiver.url("/p"));

  kill();
  start();
  const Json aborted = get_only_attempt(id, "ABORTED");
  BOOST_TEST(get_string(aborted, "/outcome") == "Aborted");
  BOOST_TEST(get_string(aborted, "/url") == receiver.url("/p"));
}

BOOST_AUTO_TEST_CASE(a_hold_and_the_log_quote_no_reply_and_no_message) {
  receiver.set_handler([](const ReceivedRequest& request) {
    return MockResponse{request.target == "/gone" ? 410 : 503, "PRIVATE"};
  });
  const std::string summary =
      run_command({"partner", "add", "down", receiver.url("/down"), "--breaker", "1", "--probe", "1h"});
  BOOST_TEST((contains(summary, "An outage uses no retries") && !contains(summary, "keeps failing")),
             summary);
  put_partner("gone").ok();
  for (const std::string partner : {"down", "gone"}) {
    const std::string id = deliver(partner);
    wait_for_status(id, "HELD");
    BOOST_TEST(contains(get_string(get("/v1/partners/" + partner).ok(), "/hold_reason"), "in task " + id));
  }
  const std::string text = get("/v1/audit").text + get("/v1/partners").text + read_log();
  BOOST_TEST((!contains(text, "PRIVATE") && !contains(text, "HTTP 503")), text);
}

BOOST_AUTO_TEST_CASE(history_says_that_a_queued_delivery_waits_for_a_drain) {
  receiver.set_handler([](const ReceivedRequest&) { return MockResponse{400}; });
  put("/v1/queues/nightly", "{}").ok();
  put_partner("p", R"("queue":"nightly")").ok();
  const std::string id = deliver("p");
  run_cli({"queue", "drain", "nightly", "--wait"});
  const std::string history = run_command({"history", id});
  BOOST_TEST((contains(history, "retry when the queue nightly is drained") && !contains(history, "retry in")),
             history);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill::test
