#include "tests/support/end_to_end.hpp"
#include "tests/support/raw_connection.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(protocol)

BOOST_FIXTURE_TEST_CASE(chunked_pipelined_and_expect_continue_requests_are_supported, Server) {
  const RawConnection connection(
      *this,
      make_request_head(*this, "POST /v1/tasks", "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n"));
  BOOST_TEST(connection.read("\r\n\r\n") == "HTTP/1.1 100 Continue\r\n\r\n");
  connection.send("3\r\n{\"s\r\nc\r\nervice\":\"a\"}\r\n0\r\n\r\n" + make_request_head(*this, "HEAD /v1/me") +
                  make_request_head(*this, "GET /v1/stats", "Connection: close\r\n"));
  const std::string replies = connection.read();
  BOOST_TEST((replies.starts_with("HTTP/1.1 201") && contains(replies, "\r\n\r\nHTTP/1.1 200") &&
              contains(replies, R"("NEW":1)")),
             replies);

  for (const auto& [request, status] : std::map<std::string, std::string>{
           {"hello\r\n\r\n", "400"},
           {make_request_head(*this, "POST /v1/tasks", "Content-Length: -1\r\n"), "400"},
           {make_request_head(*this, "POST /v1/tasks", "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"),
            "400"},
           {make_request_head(*this, "POST /v1/tasks", "Transfer-Encoding: gzip\r\n"), "400"},
           {make_request_head(*this, "POST /v1/tasks", "Content-Length: 99999999999\r\n"), "413"},
           {make_request_head(*this, "POST /v1/tasks", "Transfer-Encoding: chunked\r\n") + "fffffff\r\n" +
                std::string(33 << 20, ' '),
            "413"},
           {make_request_head(*this, "GET /" + std::string(40'000, 'x')), "431"}}) {
    BOOST_TEST(RawConnection(*this, request).read().substr(0, 12) == "HTTP/1.1 " + status,
               request.substr(0, 200));
  }
}

BOOST_FIXTURE_TEST_CASE(request_target_and_host_follow_rfc_9112, Server) {
  const std::pair<std::string, std::string> cases[] = {
      {"GET http://a:80/healthz HTTP/1.1\r\nHost: b", "200"},
      {"GET HTTPS://[::1]/v1/tasks?limit=1 HTTP/1.1\r\nHost: [::1]:7420", "200"},
      {"GET http://a/v1/tasks?limit=0 HTTP/1.1\r\nHost: a", "400"},
      {"GET http://a?b/c HTTP/1.1\r\nHost: a", "200"},
      {"GET /healthz HTTP/1.0", "200"},
      {"GET /healthz HTTP/1.1\r\nHost:", "200"},
      {"GET /healthz HTTP/1.1\r\nHost: node_a%2D1:", "200"},
      {"GET /healthz HTTP/1.1", "400"},
      {"GET http://a/healthz HTTP/1.1", "400"},
      {"GET /healthz HTTP/1.1\r\nHost: a\r\nhost: a", "400"},
      {"GET /healthz HTTP/1.0\r\nHost: a b", "400"},
      {"GET /healthz HTTP/1.1\r\nHost: a:b", "400"},
      {"GET /healthz HTTP/1.1\r\nHost: a%2", "400"},
      {"GET /healthz HTTP/1.1\r\nHost: [a]", "400"},
      {"GET http://user@a/healthz HTTP/1.1\r\nHost: a", "400"},
      {"GET http:///healthz HTTP/1.1\r\nHost: a", "400"},
      {"GET ftp://a/healthz HTTP/1.1\r\nHost: a", "400"},
      {"GET healthz HTTP/1.1\r\nHost: a", "400"}};
  for (const auto& [head, expected_status] : cases) {
    const RawConnection connection(
        *this, head + "\r\nAuthorization: Bearer " + token + "\r\nConnection: close\r\n\r\n");
    BOOST_TEST(connection.read().substr(9, 3) == expected_status, head);
  }
}

BOOST_FIXTURE_TEST_CASE(dashboard_has_strict_content_security_policy, Server) {
  const HttpReply page = with_token("").get("/");
  BOOST_TEST(contains(page.text, "<title>waybill</title>"));
  BOOST_TEST(contains(page.header("content-security-policy"), "default-src 'none'; script-src 'self';"));
  BOOST_TEST(send({"GET", "/", "", {{"If-None-Match", page.header("etag")}}}).status == 304);
}

BOOST_AUTO_TEST_CASE(first_start_generates_token_if_none_is_set) {
  Server server({.environment = {{"WAYBILL_TOKEN", ""}, {"WAYBILL_SECRET", ""}}});
  BOOST_TEST(server.get("/v1/me").status == 401);
  using std::filesystem::perms;
  BOOST_TEST(
      (status(server.data_directory() / "token").permissions() == (perms::owner_read | perms::owner_write)));
  const std::string token = read_file(server.data_directory() / "token");
  server.restart();
  BOOST_TEST(server.with_token(token.substr(0, token.find('\n'))).get("/v1/me").status == 200);
}

BOOST_AUTO_TEST_CASE(server_with_certificate_accepts_only_tls) {
  Server server({.config = "[tls]\ncertificate = \"server.pem\"\nkey = \"server.key\"", .start = false});
  run_process({{"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-addext",
                "subjectAltName=IP:127.0.0.1", "-out", "server.pem", "-keyout", "server.key"},
               {},
               server.directory.path()});
  server.launch();
  const std::string url = "https://" + server.address();
  BOOST_REQUIRE(wait_until([&] { return bool(contains(server.read_log(), "waybill is ready at " + url)); }));
  BOOST_TEST(server.get("/healthz").status == 0);

  ProcessOptions submit = Api(url, server.token).make_cli_options({"submit", "report"});
  BOOST_TEST(contains(run_process(submit).err, "certificate"));
  submit.environment["WAYBILL_CA"] = server.directory.path() / "server.pem";
  const ProcessResult result_with_ca = run_process(submit);
  BOOST_TEST(result_with_ca.exit_code == 0, result_with_ca.err);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
