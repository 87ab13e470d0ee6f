#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(bulk)

/// Returns `matched/changed`.
std::string format_counts(const Json& reply) {
  return std::to_string(get_integer(reply, "/matched")) + "/" +
         std::to_string(get_integer(reply, "/changed"));
}

BOOST_FIXTURE_TEST_CASE(bulk_restart_changes_only_matching_tasks, Server) {
  const Receiver failing_receiver([](const ReceivedRequest&) { return MockResponse{500}; });
  for (const std::string partner : {"A", "B"}) {
    put("/v1/partners/" + partner, Json{{"url", failing_receiver.url()}, {"retry", Json{{"limit", 0}}}}).ok();
    for (int index = 0; index < 3; ++index) {
      wait_for_status(submit(R"({"partner":")" + partner + R"(","document":{"content":"x"}})"), "FAILED");
    }
    post("/v1/partners/" + partner + "/hold").ok();
  }
  const std::map<std::string, std::string> invalid_filters = {{R"({"patner":"B"})", "partner"},
                                                              {R"({"partner":"b"})", "no partner"},
                                                              {R"({"partner":null})", "filter.partner"},
                                                              {R"({"status":"FALED"})", "FAILED"},
                                                              {R"({"status":[]})", "empty"},
                                                              {"{}", "empty"}};
  for (const auto& [filter, cause] : invalid_filters) {
    const HttpReply reply = post("/v1/tasks/restart", R"({"filter":)" + filter + "}");
    BOOST_TEST((reply.status == 400 && contains(reply.text, cause)), filter << reply.text);
  }
  BOOST_TEST(format_counts(post("/v1/tasks/restart", R"({"filter":{"partner":"A"},"dry_run":true})").ok()) ==
             "3/3");
  BOOST_TEST(list_tasks("status=FAILED").size() == 6);
  BOOST_TEST(run_cli({"restart", "--partner", "A", "--status", "failed"}).out == "3 matched, 3 restarted\n");
  BOOST_TEST(contains(get("/v1/stats?group_by=partner").text,
                      R"("A","status":{"HELD":3}},{"domain":"default","key":"B","status":{"FAILED":3}})"));
  BOOST_TEST(format_counts(post("/v1/tasks/restart", R"({"filter":{"partner":"A"}})").ok()) == "3/0");
}

BOOST_FIXTURE_TEST_CASE(bulk_interrupt_spans_slices_and_is_limited_to_its_domain, Server) {
  put("/v1/domains/sales").ok();
  const Api sales =
      with_token(get_string(put("/v1/users/sam", R"({"roles":{"sales":"operator"}})").ok(), "/token"));
  const std::string other = submit(R"({"service":"a"})");
  const Json batch{{"tasks", boost::json::array(1'100, boost::json::object{{"service", "a"}})}};
  const std::string last = get_string(sales.post("/v1/tasks/batch?domain=sales", batch).ok(), "/ids/1099");

  BOOST_TEST(sales.post("/v1/tasks/interrupt", R"({"filter":{"domain":"default"}})").status == 404);
  BOOST_TEST(format_counts(
                 sales.post("/v1/tasks/interrupt", R"({"filter":{"service":"a","domain":"sales"}})").ok()) ==
             "1100/1100");
  BOOST_TEST(contains(get("/v1/tasks/" + last + "/events").text,
                      R"("by":"sam","domain":"sales","service":"a","status":"STOPPED")"));
  BOOST_TEST(format_counts(post("/v1/cleanup?domain=sales", R"({"older_than_ms":0})").ok()) == "1100/1100");
  BOOST_TEST(get("/v1/stats").text == R"({"status":{"NEW":1}})");
}

BOOST_FIXTURE_TEST_CASE(cleanup_retains_recent_and_referenced_tasks, Server) {
  const auto finish = [&](const std::string& service) {
    const std::string id = submit(Json{{"service", service}, {"idempotency_key", service}});
    report(claim(service), "success");
    return id;
  };
  const std::string old = finish("old");
  const std::string needed = finish("needed");
  const std::string gate = submit(R"({"service":"gate"})");
  const std::string waiting =
      submit(Json{{"service", "waiting"}, {"after", boost::json::array{needed, gate}}});

  BOOST_TEST(post("/v1/cleanup", R"({"older_than_ms":-1})").status == 400);
  BOOST_TEST(run_cli({"cleanup", "--older-than", "1h"}).out == "0 matched, 0 removed\n");
  BOOST_TEST(format_counts(post("/v1/cleanup", R"({"older_than_ms":0,"dry_run":true})").ok()) == "2/1");
  BOOST_TEST(format_counts(post("/v1/cleanup", R"({"older_than_ms":0})").ok()) == "2/1");
  stop();
  remove_views();
  start();
  BOOST_TEST(get("/v1/tasks/" + old).status == 404);
  BOOST_TEST(format_counts(post("/v1/cleanup", R"({"older_than_ms":0})").ok()) == "1/0");
  report(claim("gate"), "success");
  report(claim("waiting"), "success");
  BOOST_TEST(get_status(waiting) == "DONE");
  BOOST_TEST(finish("old") != old);

  put("/v1/schedules/tidy", R"({"type":"repeat","interval_ms":86400000,
      "task":{"service":"waybill.cleanup","input":{"older_than_ms":0}}})")
      .ok();
  const std::string run = get_string(post("/v1/schedules/tidy/run").ok(), "/last_task");
  BOOST_TEST(format_counts(get_value(wait_for_status(run, "DONE"), "/output")) == "4/4");
  BOOST_TEST(list_tasks().size() == 1);
  const Json misspelt =
      wait_for_status(submit(R"({"service":"waybill.cleanup","input":{"older":0}})"), "FAILED");
  BOOST_TEST(contains(get_string(misspelt, "/transport_message"), "older_than_ms"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
