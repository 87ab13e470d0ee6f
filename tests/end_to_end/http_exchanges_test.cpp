#include "tests/support/delivery_fixture.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(http_exchanges)

const std::string no_retries = R"("retry":{"limit":0})";
const std::string ok = "HTTP/1.1 200 OK\r\n";
const std::string chunked = ok + "Transfer-Encoding: chunked\r\n\r\n";
const std::string close_connection;

/// Waits for the attempt's outcome and returns it, such as "DONE HTTP 200: thanks".
std::string wait_for_outcome(const DeliveryFixture& fixture, const std::string& id) {
  Json task;
  BOOST_REQUIRE(wait_until([&] {
    task = fixture.get("/v1/tasks/" + id).ok();
    return get_value(task, "/transport_message").is_string();
  }));
  const std::string output = get_value(task, "/output").is_string() ? ": " + get_string(task, "/output") : "";
  return get_string(task, "/status") + " " + get_string(task, "/transport_message") + output;
}

Strings split_into_bytes(const Strings& chunks) {
  Strings bytes;
  for (const std::string& chunk : chunks) {
    for (const char byte : chunk) bytes.emplace_back(1, byte);
    if (chunk.empty()) bytes.push_back(close_connection);
  }
  return bytes;
}

BOOST_FIXTURE_TEST_CASE(response_parsing_is_independent_of_framing_and_segmentation, DeliveryFixture) {
  const std::vector<Strings> replies{
      {ok + "Content-Length: 6\r\n\r\nthanks"},
      {chunked + "2;a=b\r\nth\r\n4\r\nanks\r\n0\r\nDigest: x\r\n\r\n"},
      {"HTTP/1.0 200 OK\r\n\r\nthanks", close_connection},
      {ok + "X Odd Name : 1\r\nConnection: Keep Alive\r\nContent-Length : 6\r\n\r\nthanks"},
      {ok + "Transfer-Encoding: chunked\r\nContent-Length: 1\r\nTransfer-Encoding: "
            "chunked\r\n\r\n6\r\nthanks\r\n0\r\n\r\n"},
      {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: x\r\n\r\n" + ok +
       "Content-Length: 6\r\n\r\nthanks"},
      {"HTTP/1.1 200\r\ncontent-length:6\r\n\r\nthanks"},
      {"HTTP/1.1 200 Gr\xfc\xdf Gott\nContent-Length: 6\n\nthanks"},
      {ok + "X-Folded: a\r\n b\r\nContent-Length: 6\r\nContent-Length: 6\r\n\r\nthanks"}};
  put_partner("p").ok();
  for (const Strings& reply : replies) {
    for (const Strings& chunks : {reply, split_into_bytes(reply)}) {
      receiver.set_handler([chunks](const ReceivedRequest&) { return MockResponse{.raw_chunks = chunks}; });
      BOOST_TEST(wait_for_outcome(*this, deliver("p", "hello", no_retries)) == "DONE HTTP 200: thanks",
                 reply.front());
    }
  }
}

BOOST_FIXTURE_TEST_CASE(status_determines_outcome_despite_malformed_remainder, DeliveryFixture) {
  const std::vector<Strings> remainders{{"Transfer-Encoding: chunked\r\n\r\n0\r\n", "\r", "\n"},
                                        {"Transfer-Encoding: chunked\r\n\r\n1  \r\nx\r\n0\r\n\r\n"},
                                        {"Transfer-Encoding: chunked\n\n1\nx\n0\n\n"},
                                        {"Content-Length: 0\r\nContent-Length: none\r\n\r\n"},
                                        {"Content-Length: 1\r\n\r\nlonger than it said"},
                                        {"Server: leaves out the blank line\r\n", close_connection}};
  put_partner("p").ok();
  for (const Strings& remainder : remainders) {
    for (const auto& [status, expected_outcome] :
         {std::pair{"200", "DONE HTTP 200"}, {"400", "FAILED HTTP 400"}}) {
      Strings chunks = remainder;
      chunks.front().insert(0, std::string("HTTP/1.1 ") + status + " Odd\r\n");
      receiver.set_handler([chunks](const ReceivedRequest&) { return MockResponse{.raw_chunks = chunks}; });
      const std::string outcome = wait_for_outcome(*this, deliver("p", "hello", no_retries));
      BOOST_TEST(outcome.substr(0, outcome.find(':')) == expected_outcome,
                 outcome + " for " + chunks.front());
    }
  }
}

BOOST_FIXTURE_TEST_CASE(truncated_or_non_http_response_fails_attempt, DeliveryFixture) {
  const std::vector<std::pair<Strings, std::string>> rows{
      {{close_connection}, "closed or reset before any reply"},
      {{ok + "Content-Length: 7\r\n\r\nthanks", close_connection}, "HTTP 200, but the connection was closed"},
      {{chunked + "6\r\nthanks\r\n", close_connection}, "HTTP 200, but the connection was closed"},
      {{"HTTP/1.1 100 Continue\r\n\r\n", close_connection}, "closed or reset before any reply"},
      {{ok + "Content-Length: 7\r\nDa", close_connection}, "closed before the reply's end"},
      {{"HTTP/1.1 fine\r\n\r\n"}, "not HTTP"},
      {{"220 mail.example.com ESMTP\r\n"}, "not HTTP"},
      {{ok + "X-Long: " + std::string(400'000, 'x')}, "head is longer than 300 KiB"},
      {{chunked + "1;" + std::string(400'000, 'x')}, "head is longer than 300 KiB"},
      {Strings(4, "HTTP/1.1 102 " + std::string(100'000, 'x') + "\r\n\r\n"), "head is longer than 300 KiB"}};
  put_partner("p").ok();
  for (const auto& [chunks, message] : rows) {
    receiver.set_handler([chunks](const ReceivedRequest&) { return MockResponse{.raw_chunks = chunks}; });
    const std::string failure = deliver_expecting_failure("p");
    BOOST_TEST(contains(failure, message), failure + " for " + chunks.front().substr(0, 60));
  }
}

BOOST_FIXTURE_TEST_CASE(connection_is_reused_only_after_complete_keep_alive_response, DeliveryFixture) {
  const std::string empty = ok + "Content-Length: 0\r\n\r\n";
  const std::vector<std::pair<Strings, bool>> rows{
      {{empty}, true},
      {{"HTTP/1.1 204 No Content\r\n\r\n"}, true},
      {{chunked + "0\r\n\r\n"}, true},
      {{ok + "Connection: close\r\nContent-Length: 0\r\n\r\n"}, false},
      {{"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n"}, false},
      {{empty + "HTTP/1.1 500 Unasked\r\nContent-Length: 0\r\n\r\n"}, false}};
  for (const auto& [chunks, is_reused] : rows) {
    const Receiver partner([&chunks](const ReceivedRequest&) { return MockResponse{.raw_chunks = chunks}; });
    put_partner("p", R"("ordered":true,)" + no_retries, partner.url()).ok();
    for (const std::string& id : deliver_many("p", 10)) wait_for_status(id, "DONE");
    const std::size_t connections = partner.requests().back().connection + 1;
    BOOST_TEST(connections == (is_reused ? 1U : 10U), chunks.front());
  }
}

BOOST_FIXTURE_TEST_CASE(closing_idle_connection_fails_no_delivery, DeliveryFixture) {
  // The second connection is closed by waybill, and the others by the partner.
  receiver.set_handler([](const ReceivedRequest& request) {
    return request.index == 1
               ? MockResponse{.raw_chunks = {ok + "Keep-Alive: timeout=1\r\nContent-Length: 0\r\n\r\n"}}
               : MockResponse{.raw_chunks = {ok + "Content-Length: 0\r\n\r\n", close_connection}};
  });
  put_partner("p", no_retries).ok();
  for (int sent = 0; sent < 3; ++sent) {
    wait_for_status(deliver("p"), "DONE");
    BOOST_REQUIRE(wait_until([&] { return receiver.open_connection_count() == 0; }));
  }
  BOOST_TEST(receiver.request_count() == 3U);
}

BOOST_FIXTURE_TEST_CASE(early_response_is_final_only_if_error_or_upload_completes, DeliveryFixture) {
  put_partner("p", no_retries).ok();
  receiver.enable_early_response();
  const std::string large(24 << 20, 'x');
  const auto get_outcome_for = [&](const Strings& chunks) {
    receiver.set_handler([chunks](const ReceivedRequest&) { return MockResponse{.raw_chunks = chunks}; });
    return wait_for_outcome(*this, get_string(post("/v1/partners/p/documents", large).ok(), "/id"));
  };
  const std::string accepted = ok + "Content-Length: 0\r\n\r\n";
  BOOST_TEST(get_outcome_for({"HTTP/1.1 413 Large\r\nContent-Length: 2\r\n\r\nno", close_connection}) ==
             "FAILED HTTP 413: no");
  BOOST_TEST(get_outcome_for({accepted, close_connection}).starts_with("FAILED HTTP 200, but "));
  BOOST_TEST(get_outcome_for({accepted}) == "DONE HTTP 200");
}

BOOST_FIXTURE_TEST_CASE(request_has_unique_headers_and_configured_target, DeliveryFixture) {
  put_partner("p",
              R"("headers":{"user-agent":"ours","X-Empty":"","Authorization":"other"},)"
              R"("auth":{"type":"basic","username":"a","password":"b"})",
              receiver.url("/in/../a%2Fb/é?x=1%202&y#part"))
      .ok();
  wait_for_status(submit(R"({"partner":"p","document":{"content":"","content_type":"text/csv"}})"), "DONE");
  ReceivedRequest request = receiver.requests().at(0);
  BOOST_TEST(request.target == "/a%2Fb/%c3%a9?x=1%202&y");
  BOOST_TEST(request.headers.erase("webhook-id") + request.headers.erase("webhook-timestamp") == 2U);
  std::string headers;
  for (const auto& [name, value] : request.headers) headers += name + "=" + value + " ";
  BOOST_TEST(headers ==
             "accept=*/* authorization=Basic YTpi content-length=0 content-type=text/csv host=127.0.0.1:" +
                 std::to_string(receiver.port()) + " user-agent=ours x-empty= ");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
