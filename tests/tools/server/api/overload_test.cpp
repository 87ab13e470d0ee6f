#include <list>

#include "tests/support/end_to_end.hpp"
#include "tests/support/raw_connection.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(overload)

const std::string job = R"({"service":"a"})";

std::string make_job(std::size_t bytes) {
  return R"({"service":"a","input":")" + std::string(bytes, 'x') + "\"}";
}

std::string make_post_request(const Server& server, const std::string& path, const std::string& body) {
  return make_request_head(server, "POST " + path,
                           "Content-Length: " + std::to_string(body.size()) + "\r\n") +
         body;
}

/// Returns the status and error code, such as `429 overloaded`, or the body if Retry-After is missing.
std::string describe_retryable_error(const HttpReply& reply) {
  if (reply.header("retry-after").empty()) return reply.text.substr(0, 300);
  return std::to_string(reply.status) + " " + get_string(reply.json(), "/code");
}

/// Waits until `waybill_METRIC` equals `value`. Returns false on timeout.
bool wait_for_metric(const Server& server, const std::string& metric, std::size_t value) {
  const std::string line = "\nwaybill_" + metric + " " + std::to_string(value) + "\n";
  return wait_until([&] { return bool(contains(server.get("/metrics").text, line)); });
}

BOOST_AUTO_TEST_CASE(stalled_clients_block_no_requests_and_are_disconnected) {
  const Server server({.config = "limits.stall_ms = 1000"});
  const std::string large = server.submit(make_job(12 << 20));
  const std::string complete_request = make_post_request(server, "/v1/tasks", job);
  const RawConnection silent(server);
  const RawConnection in_head(server, complete_request.substr(0, 20));
  const RawConnection in_body(server, complete_request.substr(0, complete_request.size() - 1));
  const RawConnection not_reading(server, make_request_head(server, "GET /v1/tasks/" + large));
  server.report(server.claim("a"), "success");

  for (const RawConnection* connection : {&silent, &in_head, &in_body})
    BOOST_TEST(connection->read().empty());
  BOOST_REQUIRE(wait_for_metric(server, "http_connections", 1));
  BOOST_TEST(not_reading.read().size() < 12U << 20);
  BOOST_TEST(server.list_tasks().size() == 1U);
}

BOOST_AUTO_TEST_CASE(slow_unauthenticated_client_is_disconnected) {
  const Server server({.config = "limits.stall_ms = 1000"});
  const RawConnection in_head(server, "GET /");
  const RawConnection unauthorized(server,
                                   "POST /v1/tasks HTTP/1.1\r\nHost: test\r\nContent-Length: 100000\r\n\r\n");
  BOOST_TEST(unauthorized.read("}").starts_with("HTTP/1.1 401"));
  BOOST_TEST(wait_until([&] {
    for (const RawConnection* connection : {&in_head, &unauthorized}) connection->send("x");
    return bool(contains(server.get("/metrics").text, "\nwaybill_http_connections 1\n"));
  }));
}

BOOST_AUTO_TEST_CASE(stalled_stream_reader_blocks_no_other_reader) {
  const Server server({.config = "limits.stall_ms = 600000"});
  const RawConnection stalled(server, make_request_head(server, "GET /v1/events"));
  const RawConnection reading(server, make_request_head(server, "GET /v1/events?service=last"));
  for (const RawConnection* connection : {&stalled, &reading}) connection->read(": alive");

  // About 20 MB of events, which exceeds the socket buffers.
  const std::string long_named = R"({"service":")" + std::string(200, 'x') + "\"}";
  std::string batch = R"({"tasks":[)" + long_named;
  for (int count = 1; count < 10'000; ++count) batch += "," + long_named;
  for (int count = 0; count < 5; ++count) server.post("/v1/tasks/batch", batch + "]}").ok();
  const std::string last = server.submit(R"({"service":"last"})");
  BOOST_TEST(contains(reading.read(last), last));
  const std::string metrics = server.get("/metrics").text;
  const std::string name = "\nwaybill_http_buffered_bytes ";
  BOOST_TEST(std::stoul(metrics.substr(metrics.find(name) + name.size())) < 2U << 20);
}

BOOST_AUTO_TEST_CASE(exceeding_each_limit_returns_retry_after) {
  const Server server(
      {.config = "[limits]\nconnections = 8\nwaiting_claims = 2\nbuffer_mib = 32\nstall_ms = 600000"});
  std::list<RawConnection> connections;
  const std::string claim = R"({"worker":"w","services":["idle"],"wait_ms":)";
  const std::string waiting = claim + "300000}";
  for (int count = 0; count < 2; ++count)
    connections.emplace_back(server, make_post_request(server, "/v1/claims", waiting));
  BOOST_REQUIRE(wait_for_metric(server, "http_buffered_bytes", 2 * waiting.size()));
  BOOST_TEST(describe_retryable_error(server.post("/v1/claims", claim + "1}")) == "429 too_many_claims");
  server.submit(job);
  BOOST_TEST(get_value(server.claim("a"), "/attempt") == 1);

  const std::string partial_body(32'900'000, ' ');  // NOLINT(bugprone-string-constructor)
  connections.emplace_back(
      server, make_request_head(server, "POST /v1/tasks", "Content-Length: 33000000\r\n") + partial_body);
  BOOST_REQUIRE(wait_for_metric(server, "http_buffered_bytes", 2 * waiting.size() + partial_body.size()));
  BOOST_TEST(describe_retryable_error(server.post("/v1/tasks", make_job(1 << 20))) == "429 overloaded");
  server.submit(job);

  while (connections.size() < 8) {
    connections
        .emplace_back(server, make_request_head(server, "POST /v1/tasks",
                                                "Content-Length: 1\r\nExpect: 100-continue\r\n"))
        .read("100 Continue");
  }
  BOOST_TEST(describe_retryable_error(server.post("/v1/tasks", job)) == "503 too_many_connections");
  connections.clear();
  // Idle connections are evicted in favour of new ones.
  while (connections.size() < 200) connections.emplace_back(server);
  BOOST_TEST(wait_until([&] { return server.post("/v1/tasks", make_job(1 << 20)).status == 201; }));
  BOOST_TEST(wait_until([&] { return server.post("/v1/claims", claim + "1}").status == 200; }));
}

BOOST_FIXTURE_TEST_CASE(overload_rejects_only_the_flooding_domain_and_stores_exactly_the_accepted_batches,
                        Server) {
  std::string labelled = R"({"service":"a","attributes":{"a":"")";
  for (int name = 0; name < 63; ++name) labelled += ",\"" + std::to_string(name) + R"(":"")";
  std::string batch = R"({"tasks":[)";
  for (int count = 1; count < 1000; ++count) batch += labelled + "}},";
  const std::string request = make_post_request(*this, "/v1/tasks/batch", batch + job + "]}");

  // The last byte of every request arrives at the same time.
  std::list<RawConnection> flood;
  while (flood.size() < 70) flood.emplace_back(*this, request.substr(0, request.size() - 1));
  put("/v1/domains/other").ok();
  const std::string other_request = make_post_request(*this, "/v1/tasks?domain=other", job);
  const RawConnection other(*this, other_request.substr(0, other_request.size() - 1));
  BOOST_REQUIRE(wait_for_metric(*this, "http_buffered_bytes",
                                flood.size() * (batch.size() + job.size() + 1) + job.size() - 1));
  freeze();
  for (const RawConnection& connection : flood) connection.send("}");
  other.send("}");
  thaw();
  BOOST_TEST(other.read("}").substr(9, 3) == "201");

  std::map<std::string, std::int64_t> replies;
  for (const RawConnection& connection : flood) ++replies[connection.read("}").substr(9, 3)];
  BOOST_TEST((replies["201"] > 0 && replies["429"] > 0 && replies.size() == 2));
  BOOST_TEST(get_integer(get("/v1/stats?domain=default").ok(), "/status/NEW") == replies["201"] * 1000);
  BOOST_TEST(post("/v1/tasks", job).status == 201);
  // Parsing all 4.5 million attributes at once would exceed this limit.
  if (const auto peak = process().get_peak_memory_mib()) BOOST_TEST(*peak < 250U);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
