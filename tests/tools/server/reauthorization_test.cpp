#include <future>

#include "tests/support/end_to_end.hpp"
#include "tests/support/raw_connection.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(reauthorization, Server)

/// Sends the headers, calls `change` once they are authorized, sends `body`, and returns the status code.
int send_with_delayed_body(const Server& server, const std::string& token, const std::string& method_and_path,
                           const std::string& body, const std::function<void()>& change) {
  const RawConnection connection(
      server, method_and_path + " HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer " + token +
                  "\r\nExpect: 100-continue\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n");
  BOOST_REQUIRE(connection.read("\r\n\r\n") == "HTTP/1.1 100 Continue\r\n\r\n");
  change();
  connection.send(body);
  return std::stoi(connection.read("\r\n\r\n").substr(9, 3));
}

BOOST_AUTO_TEST_CASE(domain_deleted_before_the_body_is_404_even_if_recreated) {
  const std::map<std::string, std::string> requests = {
      {"POST /v1/tasks", R"({"service":"a"})"},
      {"POST /v1/tasks/batch", R"({"tasks":[{"service":"a"},{"service":"a"}]})"},
      {"POST /v1/claims", R"({"worker":"w","services":["a"]})"},
      {"PUT /v1/queues/q", "{}"},
      {"POST /v1/partners/p/documents", "ISA*00"}};
  for (const auto& [route, body] : requests) {
    for (const bool recreate : {false, true}) {
      put("/v1/domains/sales").ok();
      put("/v1/partners/p?domain=sales", Json{{"url", url}}).ok();
      const int status_code = send_with_delayed_body(*this, token, route + "?domain=sales", body, [&] {
        remove("/v1/partners/p?domain=sales").ok();
        remove("/v1/domains/sales").ok();
        if (!recreate) return;
        put("/v1/domains/sales").ok();
        put("/v1/partners/p?domain=sales", Json{{"url", url}}).ok();
      });
      BOOST_TEST_REQUIRE(status_code == 404, route);
    }
  }
  BOOST_TEST(list_tasks().empty());
  BOOST_TEST(send_with_delayed_body(*this, token, "POST /v1/tasks?domain=sales", R"({"service":"a"})",
                                    [&] { put("/v1/domains/sales").ok(); }) == 201);
}

BOOST_AUTO_TEST_CASE(current_token_and_role_decide) {
  put("/v1/partners/p", Json{{"url", url}}).ok();
  put("/v1/domains/other").ok();
  const std::pair<std::string, int> changes[] = {{"", 401},
                                                 {R"({"other":"admin"})", 404},
                                                 {R"({"default":"viewer"})", 403},
                                                 {R"({"default":"submitter"})", 403},
                                                 {R"({"default":"auditor"})", 403},
                                                 {R"({"default":["submitter","auditor"]})", 403},
                                                 {R"({"default":"admin","other":"viewer"})", 201}};
  int user_count = 0;
  for (const std::string route : {"POST /v1/tasks", "POST /v1/partners/p/documents"}) {
    for (const auto& [roles, expected_status] : changes) {
      const std::string name = "user" + std::to_string(++user_count);
      const int status_code = send_with_delayed_body(
          *this, create_user(name, "default", "operator").token, route, R"({"service":"a"})", [&] {
            (roles.empty() ? post("/v1/users/" + name + "/revoke")
                           : put("/v1/users/" + name, "{\"roles\":" + roles + "}"))
                .ok();
          });
      BOOST_TEST(status_code == expected_status, route << " " << roles << ": " << status_code);
    }
  }
  BOOST_TEST(list_tasks().size() == 2U);
}

BOOST_AUTO_TEST_CASE(waiting_claim_gets_nothing_from_a_recreated_domain) {
  put("/v1/domains/sales").ok();
  const std::string body = R"({"worker":"w","services":["a"],"wait_ms":30000})";
  const RawConnection connection(
      *this,
      make_request_head(*this, "POST /v1/claims?domain=sales",
                        "Expect: 100-continue\r\nContent-Length: " + std::to_string(body.size()) + "\r\n"));
  connection.read("\r\n\r\n");
  connection.send(body);
  remove("/v1/domains/sales").ok();
  put("/v1/domains/sales").ok();
  post("/v1/tasks?domain=sales", R"({"service":"a"})").ok();
  BOOST_TEST(connection.read("\r\n\r\n").starts_with("HTTP/1.1 404"));
  BOOST_TEST(post("/v1/claims?domain=sales", body).ok().at("attempts").as_array().size() == 1U);
}

BOOST_AUTO_TEST_CASE(concurrent_submit_and_delete_do_not_both_succeed) {
  for (int round = 0; round < 40; ++round) {
    const std::string domain = "d" + std::to_string(round);
    put("/v1/domains/" + domain).ok();
    auto deletion = std::async(std::launch::async, [&] { return remove("/v1/domains/" + domain).status; });
    const int submit_status = post("/v1/tasks?domain=" + domain, R"({"service":"a"})").status;
    BOOST_TEST(deletion.get() == (submit_status == 201 ? 409 : 204));
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
