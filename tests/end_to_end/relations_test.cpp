// Tests tasks that wait for other tasks: mediation keys, dependencies, children and agents.
#include <thread>

#include <boost/json/array.hpp>

#include "tests/support/suite_server.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(relations, SuiteServer, *SuiteServer::with_config())

using boost::json::array;

/// Checks that exactly one attempt can be claimed, reports `result`, and returns the task id.
std::string run_only_attempt(const SuiteServer& api, const std::string& result) {
  const Json attempt = api.claim(api.case_name, {{"max", 1}});
  BOOST_TEST(api.claim_available(api.case_name).empty());
  api.report(attempt, result, {{"retry", false}});
  return get_string(attempt, "/task");
}

BOOST_AUTO_TEST_CASE(mediation_key_preserves_order_across_retries_and_crash) {
  Strings ids;
  for (int priority = 0; priority < 4; ++priority)
    ids.push_back(submit_job({{"mediation_key", "k"}, {"priority", priority}, {"retry", {{"wait_ms", 1}}}}));
  BOOST_TEST(get_state(ids[0]) == "NEW QUEUED");
  BOOST_TEST(list_tasks("run_state=MEDIATING&service=" + case_name).size() == 3U);
  BOOST_TEST(get_state(submit_job({{"service", "other"}, {"mediation_key", "other"}})) == "NEW QUEUED");

  report(claim(case_name), "fail");
  BOOST_TEST(run_only_attempt(*this, "fail") == ids[0]);
  post_action(ids[0], "restart").ok();
  BOOST_TEST(get_state(ids[0]) == "PENDING MEDIATING");
  post_action(ids[2], "interrupt").ok();
  server.restart();
  BOOST_TEST(run_only_attempt(*this, "interrupted") == ids[1]);
  BOOST_TEST(get_string(claim(case_name, {{"lease_ms", 1}}), "/task") == ids[3]);
  BOOST_TEST(run_only_attempt(*this, "success") == ids[0]);
  BOOST_TEST(get_state(ids[3]) == "ABORTED ABORTED");
}

BOOST_AUTO_TEST_CASE(task_waits_for_all_dependencies) {
  const array both{submit_job(), submit_job()};
  const std::string last = submit_job({{"after", both}});
  const std::vector<Json> attempts = claim_available(case_name);
  BOOST_REQUIRE(attempts.size() == 2U);
  report(attempts[1], "success");
  BOOST_TEST(get_state(last) == "NEW MEDIATING");
  report(attempts[0], "success");
  BOOST_TEST(run_only_attempt(*this, "success") == last);
  BOOST_TEST(get_state(submit_job({{"after", both}})) == "NEW QUEUED");
}

BOOST_AUTO_TEST_CASE(failed_dependency_fails_chain_and_restart_recovers_it) {
  Strings chain{submit_job()};
  for (int i = 0; i < 2; ++i) chain.push_back(submit_job({{"after", array{chain.back()}}}));
  run_only_attempt(*this, "fail");
  BOOST_TEST(wait_for_state(chain[2], "FAILED") == "FAILED NOT_STARTED");
  BOOST_TEST(contains(get_string(get_task(chain[1]), "/transport_message"), chain[0] + ", which is FAILED"));

  post("/v1/tasks/restart", Json{{"filter", {{"service", case_name}}}}).ok();
  for (const std::string& id : chain) BOOST_TEST(run_only_attempt(*this, "success") == id);
}

BOOST_AUTO_TEST_CASE(parent_runs_until_children_are_final) {
  for (const auto& [result, end] : {std::pair{"success", "DONE"}, {"fail", "FAILED"}}) {
    const std::string parent = submit_job();
    const Json attempt = claim(case_name);
    const std::string child = submit_job({{"parent", parent}});
    const Json child_attempt = claim(case_name);
    const std::string grandchild = submit_job({{"parent", child}});
    report(attempt, "success", {{"output", 7}});
    report(child_attempt, "success");
    BOOST_TEST(get_state(parent) == "RUNNING RUNNING");
    BOOST_TEST(get_string(get("/v1/tasks/" + child + "/tree").ok(), "/tasks/2/id") == grandchild);

    run_only_attempt(*this, result);
    const Json ended = wait_for_status(parent, end);
    BOOST_TEST(get_integer(ended, "/output") == 7);
    if (*end == 'F')
      BOOST_TEST(get_string(ended, "/transport_message") == "its child " + child + " is FAILED");
    BOOST_TEST(post("/v1/tasks", Json{{"service", case_name}, {"parent", parent}}).status == 409);
  }
}

BOOST_AUTO_TEST_CASE(task_cannot_wait_for_its_parent) {
  const std::string parent = submit_job({{"mediation_key", case_name}});
  for (const auto& [field, value] :
       {std::pair<const char*, Json>{"after", array{parent}}, {"mediation_key", Json(case_name)}}) {
    const Json child{{"service", case_name}, {"parent", parent}, {field, value}};
    BOOST_TEST(contains(post("/v1/tasks", child).text, "which waits for it"));
  }
}

Strings list_steps(const Api& api, const std::string& agent) {
  Strings ids;
  for (const Json& step : api.list_tasks("parent=" + agent)) ids.insert(ids.begin(), get_string(step, "/id"));
  return ids;
}

BOOST_AUTO_TEST_CASE(agent_runs_steps_sequentially_and_resumes_at_failed_step) {
  const std::string agent =
      submit_job({{"service", "agent"}, {"steps", array(3, Json{{"service", case_name}})}});
  const Strings steps = list_steps(*this, agent);
  BOOST_TEST(get_string(get_task(steps.at(2)), "/kind") == "agent_action");
  BOOST_TEST(run_only_attempt(*this, "success") == steps[0]);
  BOOST_TEST(get_state(agent) == "RUNNING RUNNING");
  BOOST_TEST(run_only_attempt(*this, "fail") == steps[1]);
  BOOST_TEST(contains(get_string(wait_for_status(agent, "FAILED"), "/transport_message"), steps[1]));
  BOOST_TEST(get_state(steps[2]) == "FAILED NOT_STARTED");

  post_action(agent, "restart").ok();
  for (const int i : {1, 2}) BOOST_TEST(run_only_attempt(*this, "success") == steps[i]);
  BOOST_TEST(wait_for_state(agent, "DONE") == "DONE COMPLETED");
  BOOST_TEST(claim_available("agent").empty());
}

BOOST_AUTO_TEST_CASE(interrupted_agent_starts_no_further_step) {
  const Json step{{"service", case_name}, {"interruption", "none"}};
  const std::string agent = submit_job({{"steps", array(3, step)}});
  const Strings steps = list_steps(*this, agent);
  const Json attempt = claim(case_name);
  post_action(agent, "interrupt").ok();
  BOOST_TEST(wait_for_state(steps.at(2), "STOPPED") == "STOPPED INTERRUPTED");
  BOOST_TEST(!report(attempt, "progress").at("interrupt").as_bool());
  report(attempt, "success");
  BOOST_TEST(get_state(steps[0]) == "DONE COMPLETED");
  BOOST_TEST(wait_for_state(agent, "STOPPED") == "STOPPED INTERRUPTED");
  BOOST_TEST(claim_available(case_name).empty());
}

BOOST_AUTO_TEST_CASE(resubmitted_step_keeps_its_index_when_agent_is_restarted) {
  const Json step{{"service", case_name}, {"kind", "process"}, {"interruption", "resubmittable"}};
  const std::string agent = submit_job({{"steps", array(3, step)}});
  Strings steps = list_steps(*this, agent);
  run_only_attempt(*this, "success");
  const Json attempt = claim(case_name);
  post_action(steps.at(1), "resubmit").ok();
  report(attempt, "interrupted");
  steps[1] = get_string(get_task(steps[1]), "/resubmitted_as");
  for (const int i : {1, 2}) BOOST_TEST(run_only_attempt(*this, "success") == steps[i]);
  wait_for_status(agent, "DONE");

  post("/v1/tasks/" + agent + "/restart", R"({"force":true})").ok();
  for (const std::string& id : steps) BOOST_TEST(run_only_attempt(*this, "success") == id);
  wait_for_status(agent, "DONE");
}

/// The url is never called: each delivery in this suite fails before its attempt.
void put_ordered_partner(const SuiteServer& api) {
  api.put("/v1/queues/" + api.case_name).ok();
  api.put("/v1/partners/" + api.case_name,
          Json{{"url", api.url}, {"ordered", true}, {"queue", api.case_name}})
      .ok();
}

Json make_delivery(const std::string& partner) {
  return {{"partner", partner}, {"document", {{"content", "x"}}}};
}

BOOST_AUTO_TEST_CASE(failed_dependency_of_delivery_holds_ordered_partner) {
  put_ordered_partner(*this);
  Json first = make_delivery(case_name);
  first.as_object()["after"] = array{submit_job()};
  const std::string dependent = submit(first), next = submit(make_delivery(case_name));
  run_only_attempt(*this, "fail");
  BOOST_TEST(wait_for_state(dependent, "FAILED") == "FAILED NOT_STARTED");
  BOOST_TEST(wait_for_state(next, "HELD") == "HELD QUEUED");
}

BOOST_AUTO_TEST_CASE(restarted_agent_fails_at_step_with_deleted_partner) {
  put_ordered_partner(*this);
  const std::string agent =
      submit_job({{"steps", array{Json{{"service", case_name}}, make_delivery(case_name)}}});
  const Strings steps = list_steps(*this, agent);
  run_only_attempt(*this, "fail");
  wait_for_status(agent, "FAILED");
  BOOST_REQUIRE(remove("/v1/partners/" + case_name).status == 204);

  post_action(agent, "restart").ok();
  run_only_attempt(*this, "success");
  wait_for_status(agent, "FAILED");
  BOOST_TEST(contains(get_string(get_task(steps.at(1)), "/transport_message"), "has been deleted"));
}

BOOST_AUTO_TEST_CASE(cleanup_retains_steps_of_retained_agent) {
  const std::string agent = submit_job({{"steps", array(2, Json{{"service", case_name}})}});
  const Strings steps = list_steps(*this, agent);
  run_only_attempt(*this, "success");
  std::this_thread::sleep_for(std::chrono::seconds(2));
  run_only_attempt(*this, "fail");
  wait_for_status(agent, "FAILED");
  post("/v1/cleanup", Json{{"older_than_ms", 1900}}).ok();
  // On a slow machine the agent is also old enough to be removed.
  BOOST_TEST(get("/v1/tasks/" + steps.at(0)).status == get("/v1/tasks/" + agent).status);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
