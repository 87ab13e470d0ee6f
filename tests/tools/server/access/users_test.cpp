#include "tests/support/end_to_end.hpp"
#include "tests/support/raw_connection.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(users, Server)

/// Gives the token of the worker `user` an expiry, and waits until it has passed.
void expire_token(const Api& administrator, const Api& user) {
  const std::string path = "/v1/users/" + get_string(user.get("/v1/me").ok(), "/name");
  // Repeated if the time has passed before the server reads it.
  BOOST_REQUIRE(wait_until([&] {
    const Json body{{"roles", {{"default", "worker"}}},
                    {"token_expires_at", format_time(system_clock().now() + 300)}};
    return administrator.put(path, body).status == 200;
  }));
  BOOST_REQUIRE(wait_until([&] { return user.get("/v1/me").status == 401; }));
}

BOOST_AUTO_TEST_CASE(roles_are_a_string_or_a_list) {
  put("/v1/domains/input").ok();
  const Json user =
      put("/v1/users/ann", R"({"roles":{"default":["viewer"],"input":["auditor","submitter","auditor"]}})")
          .ok();
  const Json expected = parse_json(R"({"default":"viewer","input":["submitter","auditor"]})");
  const Api ann = with_token(get_string(user, "/token"));
  BOOST_TEST(user.at("roles") == expected);
  BOOST_TEST(ann.get("/v1/me").ok().at("roles") == expected);
  BOOST_TEST(ann.post("/v1/tasks?domain=input", R"({"service":"a"})").status == 201);
  BOOST_TEST(ann.get("/v1/audit?domain=input").status == 200);
  BOOST_TEST(contains(ann.post("/v1/tasks", R"({"service":"a"})").text, "where ann is viewer"));

  for (const std::string roles : {"[]", R"(["owner"])", "[1]", R"([["viewer"]])", "null"}) {
    const HttpReply reply = put("/v1/users/ann", R"({"roles":{"default":)" + roles + "}}");
    BOOST_TEST((reply.status == 400 && contains(reply.text, "roles.default")), reply.text);
  }
  const ProcessResult result = run_cli(
      {"user", "put", "ann", "--role", "default=auditor,worker", "--role", "default=submitter", "--json"});
  BOOST_TEST(parse_json(result.out).at("roles") ==
             parse_json(R"({"default":["worker","submitter","auditor"]})"));
}

BOOST_AUTO_TEST_CASE(command_sets_keeps_and_removes_the_expiry) {
  const auto run_user_command = [&](Strings arguments) {
    arguments.insert(arguments.begin(), "user");
    arguments.emplace_back("--json");
    return parse_json(run_cli(arguments).out);
  };
  const Timestamp started_at = system_clock().now();
  const Json created = run_user_command({"put", "ann", "--role", "default=viewer", "--expires", "1d"});
  const Timestamp issued_at = get_timestamp(created, "/token_expires_at") - 86'400'000;
  BOOST_TEST((started_at <= issued_at && issued_at <= system_clock().now()));
  BOOST_TEST(with_token(get_string(created, "/token")).get("/v1/me").status == 200);
  BOOST_TEST(run_user_command({"put", "ann", "--role", "default=worker"}).at("token_expires_at") ==
             created.at("token_expires_at"));
  BOOST_TEST(run_user_command({"rotate", "ann"}).at("token_expires_at") == created.at("token_expires_at"));
  BOOST_TEST(
      run_user_command({"rotate", "ann", "--expires", "2999-01-01T01:00:00+01:00"}).at("token_expires_at") ==
      "2999-01-01T00:00:00.000Z");
  BOOST_TEST(contains(run_cli({"user", "list"}).out, "2999-01-01T00:00:00.000Z"));
  BOOST_TEST(
      !run_user_command({"rotate", "ann", "--expires", "never"}).as_object().contains("token_expires_at"));

  BOOST_TEST(contains(run_cli({"user", "rotate", "ann", "--expires", "soon"}).err, "--expires must be"));
  for (const char* time : {"2020-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "1969-12-31T23:59:59.999Z"})
    BOOST_TEST(contains(run_cli({"user", "rotate", "ann", "--expires", time}).err, "--expires must"));
}

BOOST_AUTO_TEST_CASE(expired_token_is_rejected_until_it_is_rotated) {
  const Api ann = create_user("ann", "default", "worker");
  expire_token(*this, ann);
  const std::string message =
      "the token expired at " + get_string(get("/v1/users/ann").ok(), "/token_expires_at");
  BOOST_TEST(contains(ann.run_cli({"tasks"}).err, message));
  restart();
  const HttpReply reply = ann.get("/v1/tasks");
  BOOST_TEST((reply.status == 401 && contains(reply.text, message)), reply.text);

  BOOST_TEST(put("/v1/users/ann", R"({"roles":{"default":"worker"},"token_expires_at":null})").status == 409);
  BOOST_TEST(post("/v1/users/ann/rotate").status == 409);
  const Json rotated = post("/v1/users/ann/rotate", R"({"token_expires_at":null})").ok();
  BOOST_TEST(with_token(get_string(rotated, "/token")).get("/v1/me").status == 200);
  BOOST_TEST(ann.get("/v1/me").status == 401);
}

BOOST_AUTO_TEST_CASE(expiry_ends_a_waiting_claim_and_an_event_stream) {
  const Api ann = create_user("ann", "default", "worker");
  const std::string headers = " HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer " + ann.token + "\r\n";
  const RawConnection stream(*this, "GET /v1/events" + headers + "\r\n");
  BOOST_REQUIRE(stream.read(": alive").starts_with("HTTP/1.1 200"));
  const std::string body = R"({"worker":"w","services":["report"],"wait_ms":60000})";
  const RawConnection waiting_claim(
      *this, "POST /v1/claims" + headers +
                 "Expect: 100-continue\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n");
  BOOST_REQUIRE(waiting_claim.read("\r\n\r\n").starts_with("HTTP/1.1 100"));
  waiting_claim.send(body);

  expire_token(*this, ann);
  const std::string id = submit(R"({"service":"report"})");
  BOOST_TEST(waiting_claim.read("the token expired at").starts_with("HTTP/1.1 401"));
  BOOST_TEST(!stream.read().contains(id));
  const Json attempt = claim("report");
  BOOST_TEST(get_string(attempt, "/task") == id);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
