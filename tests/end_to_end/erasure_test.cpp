// Tests that an erasure leaves none of a customer's data on disk, and keeps every other fact provable.
#include <random>

#include "tests/support/stored_data.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(erasure)

using namespace std::string_literals;

struct ErasureFixture : StoredDataFixture {
  ErasureFixture() { put("/v1/partners/acme", Json{{"url", partner.url()}}).ok(); }

  std::string deliver(const std::string& customer, const boost::json::object& document) const {
    std::string id =
        submit(Json{{"partner", "acme"}, {"document", document}, {"attributes", {{"customer", customer}}}});
    wait_for_status(id, "DONE");
    return id;
  }

  static std::string make_large_text(const std::string& marker) {
    std::string text;
    while (text.size() < 700'000) text += marker;
    return text;
  }

  Receiver partner;
};

BOOST_FIXTURE_TEST_CASE(every_kind_of_customer_data_is_erased_and_the_facts_stay, ErasureFixture) {
  const std::string request =
      R"({"service":"job","input":"MARKER-input","attributes":{"customer":"MARKER-name"},
      "idempotency_key":"MARKER-key","mediation_key":"MARKER-mediation","retry":{"wait_ms":1},
      "origin":{"name":"MARKER-origin","link":"https://shop.example/MARKER-link"}})";
  const std::string job = submit(request);
  report(claim("job"), "fail", {{"message", "MARKER-message"}, {"log", "MARKER-log"}});
  report(claim("job"), "success", {{"output", make_large_text("MARKER-output")}});
  const std::string delivery =
      deliver("MARKER-name", {{"id", "MARKER-document"}, {"content", "MARKER-content"}});
  const std::string other = finish_job("other-customer", {{"customer", "other"}});
  const Strings heads = verify();
  const Json before = get_task(job);

  BOOST_TEST(
      get_integer(
          post("/v1/tasks/erase", R"({"filter":{"attribute.customer":"MARKER-name"},"dry_run":true})").ok(),
          "/erased") == 2);
  BOOST_TEST(get_task(job) == before);
  const Json result = erase({{"attribute.customer", "MARKER-name"}});
  BOOST_TEST((get_integer(result, "/matched") == 2 && get_integer(result, "/erased") == 2));
  BOOST_TEST(get_string(result, "/state") == (options.kafka ? "pending" : "erased"));
  BOOST_TEST(get_value(result, "/due_by").is_string() == options.kafka);
  BOOST_TEST(!read_data_directory().contains("MARKER"));
  BOOST_TEST(wait_until_erased("MARKER"));
  BOOST_TEST(!read_log().contains("MARKER"));

  for (int round = 0; round < 2; ++round) {
    const Json after = get_task(job);
    BOOST_TEST((get_value(after, "/input").is_null() && get_value(after, "/output").is_null()));
    BOOST_TEST(get_value(after, "/erased_at").is_string());
    for (const char* fact : {"/status", "/retries", "/created_at", "/updated_at", "/worker"})
      BOOST_TEST(get_value(after, fact) == get_value(before, fact));
    BOOST_TEST(get_history(job) == "Created Attempted Failed Attempted Succeeded Erased");
    for (const std::string& path : {"tasks"s, "audit"s, "tasks/" + job + "/events", "tasks/" + job + "/log",
                                    "tasks/" + job + "/attempts", "tasks/" + delivery + "/attempts"}) {
      const HttpReply reply = get("/v1/" + path);
      BOOST_TEST((reply.status == 200 && !reply.text.contains("MARKER") && !reply.text.contains("\\u0000")),
                 path);
    }
    BOOST_TEST(get("/v1/documents/MARKER-document").status == 404);
    BOOST_TEST(get("/v1/documents/" + delivery + "/content").status == 410);
    BOOST_TEST(list_tasks("attribute.customer=MARKER-name").empty());
    BOOST_TEST(get_string(get_task(other), "/output") == "other-customer");
    BOOST_TEST(
        contains(post("/v1/tasks/" + job + "/restart", R"({"force":true})").text, R"("code":"erased")"));
    verify(heads);
    if (round == 0) rebuild();
  }
  BOOST_TEST(submit(request) != job);
}

BOOST_FIXTURE_TEST_CASE(unfinished_task_is_reported_and_left_whole, ErasureFixture) {
  finish_job("finished", {{"customer", "4711"}});
  const std::string waiting =
      submit(R"({"service":"later","input":"unfinished","attributes":{"customer":"4711"}})");
  const ProcessResult result = run_cli({"erase", "--attribute", "customer=4711"});
  BOOST_TEST(result.exit_code == 1);
  BOOST_TEST(
      contains(result.out, "2 matched, 1 erased\n1 not erased, because they have not ended: " + waiting));
  const Json attempt = claim("later");
  BOOST_TEST(get_string(attempt, "/input") == "unfinished");
  report(attempt, "success");
  BOOST_TEST(run_cli({"erase", waiting}).exit_code == 0);
  BOOST_TEST(contains(run_cli({"show", waiting}).out,
                      "data was erased at " + get_string(get_task(waiting), "/erased_at")));
  BOOST_TEST(contains(run_cli({"wait", waiting}).out, "(erased)"));
  BOOST_TEST(contains(run_cli({"erase", "--service", "later"}).out, "1 matched, 0 erased"));
  BOOST_TEST(!read_data_directory().contains("unfinished"));
}

BOOST_FIXTURE_TEST_CASE(command_names_other_domains_that_match_and_finds_the_domain_of_an_id,
                        ErasureFixture) {
  put("/v1/domains/sales").ok();
  const std::string id =
      get_string(post("/v1/tasks?domain=sales", R"({"service":"job","input":"in-sales"})").ok(), "/id");
  post("/v1/tasks/" + id + "/interrupt").ok();
  const ProcessResult by_filter = run_cli({"erase", "--service", "job"});
  BOOST_TEST(by_filter.exit_code == 1);
  BOOST_TEST(contains(by_filter.err, "--domain sales"));
  BOOST_TEST(run_cli({"erase", id}).exit_code == 0);
  BOOST_TEST(!read_data_directory().contains("in-sales"));
}

BOOST_FIXTURE_TEST_CASE(audit_trail_hides_a_token_in_a_former_url, ErasureFixture) {
  for (const std::string& target : {partner.url() + "?token=sesame", partner.url()})
    put("/v1/partners/acme", Json{{"url", target}}).ok();
  const std::string trail = get("/v1/audit").text;
  BOOST_TEST((trail.contains("?token=") && !trail.contains("sesame")));
}

BOOST_FIXTURE_TEST_CASE(shared_document_stays_until_its_last_task_is_erased_or_removed, ErasureFixture) {
  const std::string content = make_large_text("shared-content");
  deliver("first", {{"id", "D1"}, {"content", content}});
  deliver("second", {{"id", "D1"}});
  deliver("third", {{"id", "D1"}});
  for (const char* customer : {"third", "first"}) {
    BOOST_TEST(get_integer(erase({{"attribute.customer", customer}}), "/erased") == 1);
    BOOST_TEST((get("/v1/documents/D1/content").text == content));
  }
  deliver("fourth", {{"id", "D1"}});
  BOOST_TEST((partner.wait_for_requests(4)[3].body == content));
  erase({{"attribute.customer", "second"}});
  BOOST_TEST(clean_up() == 4);
  BOOST_TEST(wait_until_erased("shared-content"));
  verify();
}

BOOST_FIXTURE_TEST_CASE(successor_keeps_the_input_of_an_erased_task, ErasureFixture) {
  const std::string first = submit(R"({"service":"job","input":"inherited-input"})");
  post("/v1/tasks/" + first + "/resubmit").ok();
  BOOST_TEST(get_integer(erase({{"id", first}}), "/erased") == 1);
  BOOST_TEST(get_value(get_task(first), "/input").is_null());
  const Json attempt = claim("job");
  BOOST_TEST(get_string(attempt, "/input") == "inherited-input");
  BOOST_TEST(get_value(get_task(first), "/resubmitted_as") == get_value(attempt, "/task"));
  report(attempt, "success");
  erase({{"service", "job"}});
  BOOST_TEST(wait_until_erased("inherited-input"));
}

BOOST_FIXTURE_TEST_CASE(steps_are_erased_with_their_agent, ErasureFixture) {
  const std::string agent = submit(
      R"({"service":"agent","attributes":{"customer":"4711"},"steps":[{"service":"job","input":"step-input"}]})");
  report(claim("job"), "success");
  wait_for_status(agent, "DONE");
  BOOST_TEST(get_integer(erase({{"attribute.customer", "4711"}}), "/erased") == 2);
  BOOST_TEST(wait_until_erased("step-input"));
}

BOOST_FIXTURE_TEST_CASE(agent_with_an_erased_step_cannot_be_restarted, ErasureFixture) {
  const std::string agent = submit(R"({"service":"agent","steps":[{"service":"job"}]})");
  report(claim("job"), "success");
  wait_for_status(agent, "DONE");
  erase({{"service", "job"}});
  BOOST_TEST(
      contains(post("/v1/tasks/" + agent + "/restart", R"({"force":true})").text, R"("code":"erased")"));
}

BOOST_FIXTURE_TEST_CASE(repeated_upload_leaves_no_second_copy, ErasureFixture) {
  for (const char* query : {"id=D1&idempotency_key=k", "id=D1&idempotency_key=k", "id=D1"})
    wait_for_status(
        get_string(post("/v1/partners/acme/documents?"s + query, make_large_text("uploaded")).ok(), "/id"),
        "DONE");
  BOOST_TEST(get_integer(erase({{"document", "D1"}}), "/erased") == 2);
  BOOST_TEST(wait_until_erased("uploaded"));
  verify();
}

BOOST_FIXTURE_TEST_CASE(task_with_more_frames_than_one_redaction_lists_is_erased, ErasureFixture) {
  const std::string id = submit(R"({"service":"job"})");
  const Json attempt = claim("job");
  const boost::json::object log_report{{"task", attempt.at("task")},
                                       {"token", attempt.at("token")},
                                       {"status", "progress"},
                                       {"log", "a-log-line"}};
  post("/v1/reports", Json{{"reports", boost::json::array(4'500, log_report)}}).ok();
  report(attempt, "success");
  erase({{"id", id}});
  BOOST_TEST(!read_data_directory().contains("a-log-line"));
  verify();
}

// SQLite moves small rows between pages when several shards write, and can leave copies behind.
BOOST_FIXTURE_TEST_CASE(small_commits_of_several_shards_leave_no_stale_copy, ErasureFixture) {
  std::mt19937 random(17);
  const Strings domains{"north", "south", "east", "west"};
  for (const std::string& domain : domains) put("/v1/domains/" + domain).ok();
  for (int index = 0; index < 1'200; ++index) {
    std::string input;
    for (std::size_t count = 1 + random() % (index % 7 ? 40 : 600); count > 0; --count) input += "stale-copy";
    post("/v1/tasks?domain=" + domains[random() % domains.size()], Json{{"service", "job"}, {"input", input}})
        .ok();
  }
  for (const std::string& domain : domains) {
    const Json filter{{"filter", {{"domain", domain}, {"service", "job"}}}};
    post("/v1/tasks/interrupt", filter).ok();
    BOOST_TEST(get_integer(post("/v1/tasks/erase", filter).ok(), "/erased") > 0);
  }
  finish_job("written-afterwards");
  BOOST_TEST(!read_data_directory().contains("stale-copy"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
