#include <future>
#include <set>

#include "tests/support/suite_server.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(workers, SuiteServer, *SuiteServer::with_config())

/// Returns the named fields as JSON, separated by spaces.
std::string format_fields(const Json& object, const Strings& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : " ") + JsonBody(object.at(name)).text;
  return text;
}

BOOST_AUTO_TEST_CASE(waiting_claim_receives_job_and_report_completes_it) {
  auto waiting = std::async(std::launch::async, [&] { return claim("plain"); });
  const HttpReply created = post("/v1/tasks", R"({"service":"plain","input":[1]})");
  BOOST_TEST(created.status == 201);
  BOOST_TEST(get_value(created.json(), "/retry") == parse_json(R"({"limit":5,"wait_ms":300,"factor":1})"));
  const std::string id = get_string(created.json(), "/id");
  const Json attempt = waiting.get();
  BOOST_TEST(format_fields(attempt, {"task", "service", "attempt", "input"}) ==
             '"' + id + R"(" "plain" 1 [1])");
  BOOST_TEST(format_fields(get_task(id), {"status", "worker", "node"}) ==
             R"("RUNNING" "test-worker" "node-a")");

  for (int sent = 0; sent < 2; ++sent) {
    const Json result =
        report(attempt, "success", {{"output", 7}, {"message", "m"}, {"transport_time_ms", 12}});
    BOOST_TEST(get_value(result, "/ok") == true);
  }
  BOOST_TEST(get_value(report(attempt, "fail"), "/code") == "stale_attempt");
  BOOST_TEST(format_fields(get_task(id), {"status", "run_state", "output", "transport_status",
                                          "transport_message", "transport_time_ms"}) ==
             R"("DONE" "COMPLETED" 7 "success" "m" 12)");
  BOOST_TEST(get_history(id) == "Created Attempted Succeeded");
}

BOOST_AUTO_TEST_CASE(failures_back_off_exponentially_until_retry_limit) {
  const std::string id = submit(R"({"service":"flaky","retry":{"limit":3,"wait_ms":10,"factor":2}})");
  report(claim("flaky"), "return");
  for (int attempt = 0; attempt < 4; ++attempt) report(claim("flaky"), "fail");
  std::string waits;
  for (const Json& event : list_events(id)) {
    if (get_value(event, "/type") == "Failed")
      waits +=
          (get_value(event, "/final") == true ? "final" : JsonBody(get_value(event, "/wait_ms")).text + " ");
  }
  BOOST_TEST(waits == "10 20 40 final");
  BOOST_TEST(format_fields(get_task(id), {"status", "retries", "transport_status"}) ==
             R"("FAILED" 3 "fail")");

  post("/v1/tasks/" + id + "/restart").ok();
  report(claim("flaky"), "fail", {{"retry", false}});
  BOOST_TEST(format_fields(get_task(id), {"status", "retries"}) == R"("FAILED" 0)");
}

BOOST_AUTO_TEST_CASE(backoff_is_capped_at_max_wait_ms) {
  const std::string id = submit(R"({"service":"capped","retry":{"limit":2147483647,"factor":1e308,
      "wait_ms":9223372036854775807,"max_wait_ms":3600000,"jitter":0.5}})");
  report(claim("capped"), "fail");
  const Millis wait = get_integer(list_events(id).back(), "/wait_ms");
  BOOST_TEST((wait >= 1'800'000 && wait <= 3'600'000), wait);
}

BOOST_AUTO_TEST_CASE(repeated_claim_id_returns_same_attempts) {
  post("/v1/tasks/batch", R"({"tasks":[{"service":"again"},{"service":"again"}]})").ok();
  const Json first = claim("again", {{"claim_id", "c1"}});
  BOOST_TEST(claim("again", {{"claim_id", "c1"}}) == first);
  BOOST_TEST(get_value(claim("again", {{"claim_id", "c2"}}), "/task") != get_value(first, "/task"));
  BOOST_TEST(get_history(get_string(first, "/task")) == "Created Attempted");
}

BOOST_AUTO_TEST_CASE(disconnected_claim_receives_no_attempt) {
  const std::string waiting = R"({"worker":"gone","services":["left"],"wait_ms":300000,"lease_ms":3600000})";
  BOOST_TEST(send({"POST", "/v1/claims", waiting, {}, 200}).status == 0);
  submit(R"({"service":"left"})");
  BOOST_TEST(format_fields(claim("left"), {"attempt", "input"}) == "1 null");
}

BOOST_AUTO_TEST_CASE(reports_for_expired_attempt_change_nothing) {
  const std::string id = submit(R"({"service":"expiry","on_abort":"retry","retry":{"wait_ms":0}})");
  const Json first = claim("expiry", {{"lease_ms", 20}});
  const Json second = claim("expiry");
  BOOST_TEST(get_value(report(first, "success"), "/code") == "stale_attempt");
  report(second, "success", {{"output", 2}});
  for (const char* late_status : {"fail", "progress", "success"}) {
    BOOST_TEST(format_fields(report(first, late_status, {{"output", 1}}), {"ok", "code"}) ==
               R"(false "stale_attempt")");
  }
  BOOST_TEST(get_history(id) == "Created Attempted Aborted Attempted Succeeded");
  BOOST_TEST(format_fields(get_task(id), {"output", "was_aborted"}) == "2 true");
}

BOOST_AUTO_TEST_CASE(repeated_lease_expiry_aborts_task_with_cause) {
  const std::string id = submit(R"({"service":"vanish","on_abort":"retry","retry":{"limit":2,"wait_ms":1}})");
  for (int attempt = 0; attempt < 3; ++attempt) claim("vanish", {{"lease_ms", 10}});
  BOOST_TEST(contains(get_string(wait_for_status(id, "ABORTED"), "/transport_message"), "lease expired"));
  BOOST_TEST(get_history(id) == "Created Attempted Aborted Attempted Aborted Attempted Aborted");
}

BOOST_AUTO_TEST_CASE(renewals_extend_lease) {
  constexpr Millis lease = 2'000;
  const std::string id = submit(R"({"service":"renewed","on_abort":"retry"})");
  const Json attempt = claim("renewed", {{"lease_ms", lease}});
  for (const Millis end = system_clock().steady() + lease * 3 / 2; system_clock().steady() < end;
       sleep_ms(100)) {
    BOOST_REQUIRE(get_value(report(attempt, "progress"), "/ok") == true);
    BOOST_REQUIRE(claim_available("renewed").empty());
  }
  report(attempt, "success");
  BOOST_TEST(get_history(id) == "Created Attempted Succeeded");
}

BOOST_AUTO_TEST_CASE(attempt_fails_after_timeout_ms) {
  const std::string id = submit(R"({"service":"slow","timeout_ms":30,"retry":{"limit":0}})");
  const Json attempt = claim("slow");
  BOOST_TEST(
      contains(get_string(wait_for_status(id, "FAILED"), "/transport_message"), "timed out after 30 ms"));
  BOOST_TEST(get_value(report(attempt, "success"), "/code") == "stale_attempt");
}

BOOST_AUTO_TEST_CASE(tasks_are_claimed_by_priority_then_submission_order) {
  int input = 0;
  for (const int priority : {0, -5, 9, 0, 9})
    submit(Json{{"service", "rank"}, {"priority", priority}, {"input", input++}});
  std::string order;
  for (const Json& attempt : claim_available("rank")) order += JsonBody(attempt.at("input")).text;
  BOOST_TEST(order == "24031");
}

BOOST_AUTO_TEST_CASE(delay_is_honoured_or_rejected_as_out_of_range) {
  constexpr Millis day = 86'400'000;
  for (const Millis delay : {30 * day, 300 * 365 * day}) {
    const Json waiting = get_task(submit(Json{{"service", "later"}, {"delay_ms", delay}}));
    BOOST_TEST(get_timestamp(waiting, "/next_attempt_at") - get_timestamp(waiting, "/created_at") == delay);
  }
  for (const Millis delay : {Millis{-5'000}, std::numeric_limits<Millis>::max()}) {
    BOOST_TEST(post("/v1/tasks", Json{{"service", "later"}, {"delay_ms", delay}}).status == 400);
  }
  const std::string overdue = submit(R"({"service":"later","run_at":"1970-01-01T00:00:00Z"})");
  const std::string soon = submit(R"({"service":"later","delay_ms":300})");
  BOOST_TEST(get_string(claim("later"), "/task") == overdue);
  BOOST_TEST(get_string(claim("later"), "/task") == soon);
  BOOST_TEST(get_timestamp(get_task(soon), "/started_at") - get_timestamp(get_task(soon), "/created_at") >=
             300);
  BOOST_TEST(claim_available("later").empty());
}

BOOST_AUTO_TEST_CASE(idempotency_key_creates_one_task) {
  const std::string keyed = R"({"service":"keyed","idempotency_key":"k","input":1})";
  std::vector<std::future<HttpReply>> submissions(8);
  for (auto& submission : submissions)
    submission = std::async(std::launch::async, [&] { return post("/v1/tasks", keyed); });
  int created = 0;
  std::set<std::string> ids;
  for (auto& submission : submissions) {
    const HttpReply reply = submission.get();
    created += reply.status == 201;
    ids.insert(get_string(reply.ok(), "/id"));
  }
  BOOST_TEST((created == 1 && ids.size() == 1));

  report(claim("keyed"), "success");
  BOOST_TEST(get_value(post("/v1/tasks", keyed).ok(), "/status") == "DONE");
  const HttpReply other = post("/v1/tasks", R"({"service":"keyed","idempotency_key":"k","input":2})");
  BOOST_TEST((other.status == 409 && get_value(other.json(), "/code") == "idempotency_conflict"));

  const std::string fresh = R"({"service":"keyed","idempotency_key":"l"})";
  const Json batch = post("/v1/tasks/batch", R"({"tasks":[)" + fresh + "," + keyed + "," + fresh + "]}").ok();
  BOOST_TEST(get_string(batch, "/ids/1") == *ids.begin());
  BOOST_TEST(get_string(batch, "/ids/0") == get_string(batch, "/ids/2"));
  BOOST_TEST(list_tasks("service=keyed").size() == 2U);
}

BOOST_AUTO_TEST_CASE(input_and_output_are_preserved_byte_for_byte) {
  const std::string odd =
      R"({"id":9007199254740993,  "n":123456789012345678901234567890.10, "s":"😀\u00e9\/"})";
  for (const std::string& value : {odd, '"' + std::string(1'500'000, 'x') + '"', std::string("null")}) {
    const std::string id = submit(R"({"service":"bytes","input":)" + value + "}");
    const HttpReply claimed = post("/v1/claims", R"({"worker":"w","services":["bytes"]})");
    BOOST_TEST(claimed.text.ends_with(R"("input":)" + value + "}]}"));
    post("/v1/reports", R"({"reports":[{"status":"success","task":")" + id + R"(","token":")" +
                            get_string(claimed.json(), "/attempts/0/token") + R"(","output":)" + value +
                            "}]}")
        .ok();
    BOOST_TEST(get("/v1/tasks/" + id).text.find(R"("input":)" + value + R"(,"output":)" + value) !=
               value.npos);
  }
  BOOST_TEST(contains(run_cli({"show", submit(R"({"service":"bytes","input":)" + odd + "}")}).out,
                      "9007199254740993"));
}

BOOST_AUTO_TEST_CASE(message_with_nul_is_recorded_and_task_is_retried) {
  const std::string id = submit(R"({"service":"nul","retry":{"wait_ms":1}})");
  report(claim("nul"), "fail", {{"message", std::string("a\0b", 3)}});
  BOOST_TEST(get_string(list_tasks("service=nul").at(0), "/transport_message").ends_with("b"));
  BOOST_TEST(get_value(claim("nul"), "/attempt") == 2);
  BOOST_TEST(get_history(id) == "Created Attempted Failed Attempted");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
