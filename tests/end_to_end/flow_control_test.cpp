#include <atomic>

#include "tests/support/delivery_fixture.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(flow_control)

const std::string history_after_hold = "Created Held Released Attempted Succeeded";

/// A partner whose HTTP status is `*response_status`. While that is 0, requests block.
struct FlowControlFixture : DeliveryFixture {
  FlowControlFixture() {
    receiver.set_handler([response_status = response_status](const ReceivedRequest& request) {
      if (request.body == "hang") return MockResponse{.fault = MockResponse::Fault::no_response};
      if (request.body == "poison") return MockResponse{500};
      return MockResponse{wait_until([&] { return *response_status != 0; }) ? response_status->load() : 500};
    });
  }

  Json get_partner(const std::string& name) const { return get("/v1/partners/" + name).ok(); }

  /// Returns the start time of each attempt of the task.
  std::vector<Timestamp> list_start_times(const std::string& id) const {
    std::vector<Timestamp> times;
    for (const Json& event : list_events(id)) {
      if (get_string(event, "/type") == "Attempted") times.push_back(get_timestamp(event, "/at"));
    }
    return times;
  }

  std::shared_ptr<std::atomic<int>> response_status = std::make_shared<std::atomic<int>>(200);
};

BOOST_FIXTURE_TEST_CASE(hold_blocks_deliveries_across_restart, FlowControlFixture) {
  put_partner("p", R"("retry":{"wait_ms":200})").ok();
  *response_status = 0;
  const std::string retried = deliver("p", "retried");
  receiver.wait_for_requests(1);
  run_command({"partner", "hold", "p", "--reason", "their upgrade"});
  const std::string delayed = deliver("p", "delayed", R"("delay_ms":200)");
  BOOST_TEST(get_status(retried) == "DELIVERING");
  *response_status = 500;
  wait_for_status(retried, "HELD");
  *response_status = 200;
  sleep_ms(200);
  restart();
  BOOST_TEST(get_string(put_partner("p").ok(), "/hold_reason") == "their upgrade");
  BOOST_TEST(remove("/v1/partners/p").status == 409);
  sleep_ms(100);
  BOOST_TEST(get_bodies("p") == "retried");

  run_command({"partner", "release", "p"});
  wait_for_count("p", "DONE", 2);
  BOOST_TEST(get_history(retried) == "Created Attempted Failed Held Released Attempted Succeeded");
  BOOST_TEST(get_history(delayed) == history_after_hold);
  BOOST_TEST(receiver.request_count() == 3U);

  // Covers more than one slice of tasks, and a hold that expires.
  put_partner("wide", R"("window":{"cron":"0 0 29 2 *","duration_ms":1})").ok();
  const Strings ids = deliver_many("wide", 1200);
  run_command({"partner", "hold", "wide"});
  wait_for_count("wide", "HELD", 1200);
  post("/v1/partners/wide/hold", Json{{"until", "2999-01-01T00:00:00Z"}}).ok();
  BOOST_TEST(post("/v1/partners/wide/hold", Json{{"until", "1999-01-01T00:00:00Z"}}).status == 400);
  run_command({"partner", "hold", "wide", "--for", "1500ms"});
  wait_for_count("wide", "PENDING", 1200);
  BOOST_TEST(get_history(ids.back()) == "Created Held Released");
}

BOOST_FIXTURE_TEST_CASE(rate_limit_applies_to_every_window_and_uses_no_retry, FlowControlFixture) {
  const auto check_rate = [&](const Strings& ids, std::size_t limit, Millis per_ms) {
    std::vector<Timestamp> times;
    for (const std::string& id : ids) std::ranges::copy(list_start_times(id), std::back_inserter(times));
    std::ranges::sort(times);
    Millis shortest_span = INT64_MAX;
    for (std::size_t i = limit; i < times.size(); ++i)
      shortest_span = std::min(shortest_span, times[i] - times[i - limit]);
    BOOST_TEST(times.size() > limit);
    BOOST_TEST(shortest_span > per_ms);
  };
  run_command({"partner", "add", "p", receiver.url("/p"), "--rate", "10/100ms", "--retries", "0"});
  const Strings ids = deliver_many("p", 100);
  wait_for_count("p", "DONE", 100);
  BOOST_TEST(get_history(ids.back()) == "Created Regulated Attempted Succeeded");
  check_rate(ids, 10, 100);

  // The two starts in the one-hour rate window persist across a release and a restart.
  put_partner("slow", R"("rate":{"limit":2,"per_ms":3600000})").ok();
  const Strings slow = deliver_many("slow", 4);
  wait_for_count("slow", "DONE", 2);
  wait_for_count("slow", "RATE-REGULATED", 2);
  post("/v1/partners/slow/hold").ok();
  wait_for_count("slow", "HELD", 2);
  restart();
  post("/v1/partners/slow/release").ok();
  wait_for_count("slow", "RATE-REGULATED", 2);
  BOOST_TEST(receiver.request_count() == 102U);
  put_partner("slow", R"("rate":{"limit":2,"per_ms":50})").ok();
  wait_for_count("slow", "DONE", 4);
  check_rate(slow, 2, 50);
}

BOOST_FIXTURE_TEST_CASE(limited_or_unresponsive_partner_delays_no_other_partner, FlowControlFixture) {
  put_partner("limited", R"("rate":{"limit":1,"per_ms":3600000})").ok();
  put_partner("ordered", R"("ordered":true,"timeout_ms":600000)").ok();
  put_partner("three", R"("concurrency":3,"timeout_ms":600000)").ok();
  put_partner("other").ok();
  deliver("ordered", "hang");
  for (int i = 0; i < 5; ++i) deliver("three", "hang");
  for (const char* name : {"limited", "ordered"}) deliver_many(name, 10'000);
  const std::string id = deliver("other");
  wait_for_status(id, "DONE");
  BOOST_TEST(get_history(id) == "Created Attempted Succeeded");
  receiver.wait_for_requests(6);
  BOOST_TEST(get_bodies("limited") + "," + get_bodies("ordered") + "," + get_bodies("three") ==
             "0,hang,hang hang hang");
}

BOOST_FIXTURE_TEST_CASE(next_delivery_starts_after_any_release_of_concurrency_slot, FlowControlFixture) {
  put_partner("p", R"("concurrency":1,"timeout_ms":600000,"retry":{"limit":0})").ok();
  const auto run_slot_release = [&](const std::string& fields,
                                    const std::function<void(const std::string&)>& end) {
    const std::size_t before = receiver.request_count();
    const std::string holder = deliver("p", "hang", fields), next = deliver("p");
    receiver.wait_for_requests(before + 1);
    end(holder);
    wait_for_status(next, "DONE");
    return get_status(holder) + " " + get_history(holder);
  };
  BOOST_TEST(run_slot_release("", [&](const std::string& id) { run_command({"interrupt", id}); }) ==
             "STOPPED Created Attempted InterruptRequested Interrupted");
  BOOST_TEST(run_slot_release(R"("timeout_ms":300)", [](const std::string&) {}) ==
             "FAILED Created Attempted Failed");
  BOOST_TEST(run_slot_release("", [&](const std::string&) { restart(); }) ==
             "ABORTED Created Attempted Aborted");

  // With a retry left, a delivery that a crash aborted is sent again with the same webhook-id.
  *response_status = 0;
  const std::size_t before = receiver.request_count();
  const std::string id = deliver("p", "again", R"("retry":{"wait_ms":1})");
  receiver.wait_for_requests(before + 1);
  kill();
  *response_status = 200;
  start();
  wait_for_status(id, "DONE");
  BOOST_TEST(get_history(id) == "Created Attempted Aborted Attempted Succeeded");
  BOOST_TEST(receiver.requests().back().header("webhook-id") == id);
}

BOOST_FIXTURE_TEST_CASE(ordered_partner_waits_for_retry_and_is_held_by_final_failure, FlowControlFixture) {
  put_partner("p", R"("ordered":true,"retry":{"limit":1,"wait_ms":50})").ok();
  *response_status = 500;
  const Strings ids = deliver_many("p", 3);
  deliver("p", "urgent", R"("priority":9)");
  wait_for_count("p", "HELD", 3);
  BOOST_TEST(contains(get_string(get_partner("p"), "/hold_reason"), ids[0] + " is FAILED"));
  *response_status = 200;
  post("/v1/tasks/" + ids[0] + "/restart").ok();
  restart();
  post("/v1/partners/p/release").ok();
  wait_for_count("p", "DONE", 4);
  BOOST_TEST(get_bodies("p") == "0 0 0 1 2 urgent");
  BOOST_TEST(receiver.max_concurrency() == 1U);
}

BOOST_FIXTURE_TEST_CASE(ordered_partner_is_held_when_child_fails_delivery, FlowControlFixture) {
  put_partner("p", R"("ordered":true)").ok();
  post("/v1/partners/p/hold").ok();
  const Strings ids = deliver_many("p", 2);
  post("/v1/tasks/" + submit(Json{{"service", "child"}, {"parent", ids[0]}}) + "/interrupt").ok();
  post("/v1/partners/p/release").ok();
  wait_for_status(ids[0], "FAILED");
  wait_for_status(ids[1], "HELD");
  BOOST_TEST(get_bodies("p") == "0");
}

BOOST_FIXTURE_TEST_CASE(deliveries_start_only_within_window, FlowControlFixture) {
  run_command({"partner", "add", "p", receiver.url("/p"), "--window", "*/2 * * * * *", "--window-length",
               "500ms", "--zone", "Asia/Kolkata"});
  Strings ids;
  for (int i = 0; i < 4; ++i, sleep_ms(300)) ids.push_back(deliver("p"));
  wait_for_count("p", "DONE", 4);
  for (const std::string& id : ids) BOOST_TEST(list_start_times(id).at(0) % 2000 < 500);
}

BOOST_FIXTURE_TEST_CASE(outage_uses_no_retry_with_breaker, FlowControlFixture) {
  run_command({"partner", "add", "p", receiver.url("/p"), "--breaker", "3", "--probe", "50ms", "--retries",
               "0", "--retry-wait", "10ms"});
  *response_status = 503;
  const std::string poison = deliver("p", "poison");
  BOOST_REQUIRE(wait_until([&] { return get_value(get_partner("p"), "/held_by_breaker") == true; }));
  deliver_many("p", 20);
  receiver.wait_for_requests(receiver.request_count() + 3);
  BOOST_TEST(receiver.max_concurrency() == 1U);
  BOOST_TEST(list_tasks("status=FAILED").empty());

  *response_status = 200;
  wait_for_count("p", "DONE", 20);
  for (const Json& task : list_tasks("status=DONE")) BOOST_TEST(get_integer(task, "/retries") == 0);
  // A failure while other deliveries succeed is attributed to the document, not to the partner.
  wait_for_status(poison, "FAILED");
  BOOST_TEST(get_value(get_partner("p"), "/held") == false);
}

BOOST_FIXTURE_TEST_CASE(drain_makes_one_attempt_per_queued_task, FlowControlFixture) {
  run_command({"queue", "add", "q"});
  put_partner("p", R"("queue":"q","retry":{"limit":1,"wait_ms":3600000})").ok();
  put_partner("held", R"("queue":"q")").ok();
  post("/v1/partners/held/hold").ok();
  const std::string good = deliver("p", "good"), bad = deliver("p", "poison"), held = deliver("held");
  BOOST_TEST(remove("/v1/queues/q").status == 409);
  restart();
  BOOST_TEST(get_status(good) == "QUEUED");

  *response_status = 0;
  run_command({"queue", "drain", "q"});
  wait_for_status(good, "DELIVERING");
  const std::string late = deliver("p", "late");
  *response_status = 200;
  BOOST_REQUIRE(wait_until([&] { return get_value(get("/v1/queues/q").ok(), "/draining") == false; }));
  BOOST_TEST(get_string(get_task(good), "/document/status") == "DONE");
  BOOST_TEST(get_status(bad) + " " + get_status(late) + " " + get_status(held) == "QUEUED QUEUED HELD");
  BOOST_TEST(get_integer(get_task(bad), "/retries") == 1);

  const ProcessResult drained = run_cli({"queue", "drain", "q", "--wait"});
  BOOST_TEST((drained.exit_code == 3 && contains(drained.out, "1 DONE, 1 failed, 1 held")));
  BOOST_TEST(get_string(get_task(bad), "/document/status") == "FAILED");
  BOOST_TEST(get_history(bad) == "Created Queued Attempted Failed Attempted Failed");

  run_command({"queue", "add", "q", "--cron", "* * * * * *"});
  post("/v1/partners/held/release").ok();
  wait_for_status(held, "DONE");
  BOOST_TEST(get_history(held) == history_after_hold);

  run_command({"queue", "add", "q"});
  const std::string freed = deliver("p");
  run_command({"partner", "set", "p", "--unset", "queue"});
  wait_for_status(freed, "DONE");
}

BOOST_FIXTURE_TEST_CASE(queue_claims_respect_holds_and_order, FlowControlFixture) {
  put("/v1/queues/q").ok();
  put_partner("p", R"("queue":"q","ordered":true,"retry":{"limit":2,"wait_ms":0})").ok();
  const auto claim_from_queue = [&](int lease_ms = 60'000, int wait_ms = 50'000) {
    const Json claim{
        {"worker", "as2"}, {"queue", "q"}, {"max", 9}, {"lease_ms", lease_ms}, {"wait_ms", wait_ms}};
    return get_value(post("/v1/claims", claim).ok(), "/attempts").as_array();
  };
  const std::string large(300'000, 'x'), first = deliver("p", "first"), second = deliver("p", large);
  post("/v1/partners/p/hold").ok();
  BOOST_TEST(claim_from_queue(1, 0).empty());
  post("/v1/partners/p/release").ok();
  BOOST_TEST(claim_from_queue(1).size() == 1U);

  // The 1 ms lease expires.
  const Json attempt = claim_from_queue().at(0);
  BOOST_TEST(get_string(attempt, "/document/content") == "first");
  BOOST_TEST(get_status(first) == "DELIVERING");
  report(attempt, "fail", {{"message", std::string("no\0MDN", 6)}});
  BOOST_TEST(get_status(first) == "QUEUED");
  report(claim_from_queue().at(0), "success", {{"message", "MDN"}, {"output", 7}, {"transport_time_ms", 12}});
  const Json done = get_task(first);
  for (const auto& [field, value] : boost::json::object{{"status", "DONE"},
                                                        {"retries", 2},
                                                        {"transport_message", "MDN"},
                                                        {"output", 7},
                                                        {"transport_time_ms", 12}}) {
    BOOST_TEST(done.at(field) == value);
  }
  BOOST_TEST((get(get_string(claim_from_queue().at(0), "/document/content_url")).text == large));
  BOOST_TEST(receiver.request_count() == 0U);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
