#include <regex>

#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(audit_trail, Server)

boost::json::array list_changes(const Api& api, const std::string& query = "") {
  return api.get("/v1/audit?" + query).ok().at("changes").as_array();
}

/// Returns entries such as `ann put acme, `, newest first.
std::string summarize_changes(const Api& api, const std::string& query) {
  std::string summary;
  for (const Json& change : list_changes(api, query))
    summary += get_string(change, "/by") + " " + get_string(change, "/verb") + " " +
               get_string(change, "/name") + ", ";
  return summary;
}

BOOST_AUTO_TEST_CASE(before_and_after_equal_the_entitys_get_and_survive_a_rebuild) {
  struct Step {
    std::string method, path, action, body;
  };
  const std::string schedule = R"({"type":"complex","cron":"@yearly","task":{"service":"a","input":)";
  const Step steps[] = {
      {"PUT", "/v1/domains/sales"},
      {"PUT", "/v1/users/ann", "", R"({"roles":{"sales":"viewer"}})"},
      {"PUT", "/v1/users/ann", "", R"({"roles":{"sales":["worker","auditor"]}})"},
      {"POST", "/v1/users/ann", "/rotate", R"({"token_expires_at":"2999-01-01T00:00:00Z"})"},
      {"POST", "/v1/users/ann", "/revoke"},
      {"DELETE", "/v1/users/ann"},
      {"DELETE", "/v1/domains/sales"},
      {"PUT", "/v1/queues/nightly"},
      {"PUT", "/v1/queues/nightly", "", R"({"cron":"@yearly"})"},
      {"DELETE", "/v1/queues/nightly"},
      {"PUT", "/v1/partners/acme", "", R"({"url":"http://127.0.0.1:1/a"})"},
      {"POST", "/v1/partners/acme", "/hold", R"({"reason":"maintenance"})"},
      {"PUT", "/v1/partners/acme", "", R"({"url":"http://127.0.0.1:1/b"})"},
      {"POST", "/v1/partners/acme", "/release"},
      {"DELETE", "/v1/partners/acme"},
      {"PUT", "/v1/partners/acme", "", R"({"url":"http://127.0.0.1:1/c"})"},
      {"PUT", "/v1/schedules/yearly", "", schedule + "1}}"},
      {"POST", "/v1/schedules/yearly", "/suspend"},
      {"PUT", "/v1/schedules/yearly", "", schedule + "2}}"},
      {"POST", "/v1/schedules/yearly", "/resume"},
      {"DELETE", "/v1/schedules/yearly"}};
  const auto find_entity = [&](const std::string& path) {
    const HttpReply reply = get(path);
    return reply.status == 404 ? Json() : reply.ok();
  };
  boost::json::array expected_changes;
  for (const auto& [method, path, action, body] : steps) {
    BOOST_TEST_INFO_SCOPE(method << ' ' << path << action);
    // Entries of different shards are ordered by time, so no two may share a millisecond.
    sleep_ms(2);
    const Json before = find_entity(path);
    send({method, path + action, body}).ok();
    const Json change = list_changes(*this, "limit=1").at(0);
    BOOST_TEST(change.at("before") == before);
    BOOST_TEST(change.at("after") == find_entity(path));
    expected_changes.insert(expected_changes.begin(), change);
  }
  BOOST_TEST(list_changes(*this) == expected_changes);

  BOOST_TEST(stop() == 0);
  Strings verify = get_journal_arguments();
  verify.insert(verify.begin(), "verify");
  const ProcessResult verified = run_cli(verify);
  BOOST_TEST(verified.exit_code == 0, verified.err);
  remove_views();
  start();
  BOOST_TEST(list_changes(*this) == expected_changes);
}

BOOST_AUTO_TEST_CASE(past_schedule_does_not_show_present_tasks_or_children) {
  put("/v1/schedules/single", R"({"type":"complex","cron":"@yearly","task":{"service":"a"}})").ok();
  put("/v1/schedules/all", R"({"type":"complex","cron":"@yearly","target":"$all","task":{"service":"b"}})")
      .ok();
  post("/v1/schedules/single/run").ok();
  BOOST_REQUIRE(wait_until([&] { return !list_changes(*this, "name=all@node-a").empty(); }));
  const auto changes = list_changes(*this, "by=admin&name=single");
  const Json parent_change = list_changes(*this, "name=all").back();
  report(claim("a"), "success");
  remove("/v1/schedules/all").ok();
  BOOST_TEST(list_changes(*this, "by=admin&name=single") == changes);
  BOOST_TEST(list_changes(*this, "name=all").back() == parent_change);
}

BOOST_AUTO_TEST_CASE(replaced_credentials_are_named_and_no_secret_is_shown) {
  const auto put_partner = [&](const std::string& fields) {
    put("/v1/partners/acme", R"({"url":"http://127.0.0.1:1")" + fields + "}").ok();
    return list_changes(*this, "name=acme&limit=1").at(0);
  };
  const std::string auth = R"(,"auth":{"type":"basic","username":"u","password":"hunter)";
  const Json created = put_partner(auth + R"(1"},"headers":{"X-Key":"hunter2"})");
  BOOST_TEST(get_value(created, "/after/credentials") == parse_json(R"(["auth","headers"])"));
  BOOST_TEST(created.at("replaced_credentials") == parse_json("[]"));
  BOOST_TEST(put_partner(R"(,"concurrency":2)").at("replaced_credentials") == parse_json("[]"));
  BOOST_TEST(put_partner(auth + R"(3"})").at("replaced_credentials") == parse_json(R"(["auth"])"));
  const Json removed = put_partner(R"(,"auth":null)");
  BOOST_TEST(get_value(removed, "/after/credentials") == parse_json(R"(["headers"])"));
  BOOST_TEST(removed.at("replaced_credentials") == parse_json("[]"));

  create_user("ann", "default", "viewer");
  post("/v1/users/ann/rotate").ok();
  BOOST_TEST(list_changes(*this, "name=ann").at(0).at("replaced_credentials") == parse_json(R"(["token"])"));
  const std::string trail = get("/v1/audit").text;
  BOOST_TEST(!std::regex_search(trail, std::regex("hunter|wb_|[0-9a-f]{64}")), trail);
}

BOOST_AUTO_TEST_CASE(filters_select_by_author_and_time) {
  const Api ann = create_user("ann", "default", "admin");
  for (const char* name : {"a", "b", "c"}) {
    sleep_ms(2);
    ann.put(std::string("/v1/queues/") + name).ok();
  }
  put("/v1/queues/a").ok();
  const std::string time = get_string(list_changes(*this, "name=b").at(0), "/at");
  BOOST_TEST(summarize_changes(*this, "by=ann&since=" + time) == "ann put c, ann put b, ");
  BOOST_TEST(summarize_changes(*this, "subject=queue&until=" + time) == "ann put a, ");
  BOOST_TEST(summarize_changes(*this, "by=admin&name=a") == "admin put a, ");
  BOOST_TEST(summarize_changes(*this, "by=nobody") == "");
  for (const auto& [query, message] : {std::pair{"since=yesterday", "since must be an RFC 3339 time"},
                                       {"until=", "until must be an RFC 3339 time"},
                                       {"subject=task", "subject cannot be"},
                                       {"cursor=x", "cursor is not valid"}}) {
    const HttpReply reply = get(std::string("/v1/audit?") + query);
    BOOST_TEST((reply.status == 400 && contains(reply.text, message)), reply.text);
  }
}

BOOST_AUTO_TEST_CASE(each_bulk_operation_is_one_entry_with_its_counts) {
  const Api ann = create_user("ann", "default", "admin");
  const Api auditor = create_user("auditor", "default", "auditor");
  // More tasks than one slice has.
  constexpr int task_count = 2'500;
  const Json task{{"service", "report"}, {"attributes", {{"email", "ann@example.com"}}}};
  post("/v1/tasks/batch", Json{{"tasks", boost::json::array(task_count, task)}}).ok();
  const Json body{{"filter", {{"service", "report"}}}};
  ann.post("/v1/tasks/interrupt", R"({"filter":{"service":"report"},"dry_run":true})").ok();
  for (const char* action : {"interrupt", "restart", "interrupt"})
    ann.post(std::string("/v1/tasks/") + action, body).ok();
  submit(task);
  ann.post("/v1/tasks/erase", R"({"filter":{"attribute.email":"ann@example.com"}})").ok();
  post("/v1/cleanup", R"({"older_than_ms":0})").ok();

  const auto changes = list_changes(auditor, "subject=operation");
  std::string summary;
  for (const Json& change : changes) {
    summary += get_string(change, "/by") + " " + get_string(change, "/verb") + " " +
               std::to_string(get_integer(change, "/changed")) + "/" +
               std::to_string(get_integer(change, "/matched")) + ", ";
    BOOST_TEST(
        (change.at("name").is_null() && change.at("before").is_null() && change.at("after").is_null()));
  }
  BOOST_TEST(summary ==
             "admin cleanup 2500/2500, ann erase 2500/2501, ann interrupt 2500/2500, ann restart 2500/2500, "
             "ann interrupt 2500/2500, ");
  BOOST_TEST(!changes.at(0).at("filter").as_object().empty());
  BOOST_TEST(changes.at(1).at("filter") == parse_json(R"({"attribute.email":"[hidden]"})"));
  BOOST_TEST(changes.at(2).at("filter") == body.at("filter"));
  BOOST_TEST(contains(auditor.run_cli({"audit", "--by", "ann", "--limit", "1"}).out,
                      "ann  erase tasks in default\n  filter: {\"attribute.email\":\"[hidden]\"}\n  2501 "
                      "matched, 2500 changed\n"));

  stop();
  remove_views();
  start();
  BOOST_TEST(list_changes(auditor, "subject=operation") == changes);
}

BOOST_AUTO_TEST_CASE(auditor_sees_only_its_domain) {
  const Api auditor = create_user("auditor", "sales", "auditor");
  const Api owner = create_user("hidden-owner", "hidden", "admin");
  put("/v1/queues/visible?domain=sales").ok();
  owner.put("/v1/partners/hidden?domain=hidden", R"({"url":"http://127.0.0.1:1"})").ok();
  const std::string id =
      get_string(owner.post("/v1/tasks?domain=hidden", R"({"service":"hidden"})").ok(), "/id");
  owner.post("/v1/tasks/interrupt?domain=hidden", R"({"filter":{"service":"hidden"}})").ok();

  BOOST_TEST(summarize_changes(auditor, "") == "admin put visible, ");
  for (const char* query :
       {"by=hidden-owner", "name=hidden", "subject=user", "subject=domain", "subject=operation"})
    BOOST_TEST(list_changes(auditor, query).empty(), query);
  for (const char* path : {"/v1/tasks", "/v1/partners", "/v1/stats?group_by=service", "/metrics"}) {
    const HttpReply reply = auditor.get(path);
    BOOST_TEST((reply.status == 200 && !reply.text.contains("hidden")), reply.text);
  }
  BOOST_TEST(auditor.get("/v1/audit?domain=hidden").status == 404);
  BOOST_TEST(auditor.get("/v1/tasks/" + id).status == 404);

  put("/v1/users/auditor", R"({"roles":{"sales":"auditor","hidden":"operator"}})").ok();
  BOOST_TEST(summarize_changes(auditor, "") == "admin put visible, ");
  BOOST_TEST(auditor.get("/v1/audit?domain=hidden").status == 403);
}

BOOST_AUTO_TEST_CASE(command_prints_differences_and_pages) {
  put("/v1/partners/acme", R"({"url":"http://127.0.0.1:1/a","retry":{"limit":1},"headers":{"K":"1"}})").ok();
  put("/v1/partners/acme", R"({"url":"http://127.0.0.1:1/b","retry":{"limit":2},"headers":{"K":"2"}})").ok();
  post("/v1/partners/acme/hold", R"({"reason":"closed\u001b[2J"})").ok();

  const std::string text = run_cli({"audit", "--name", "acme", "--by", "admin", "--since", "1h"}).out;
  BOOST_TEST(contains(text, "admin  hold partner acme in default: closed [2J\n  held: false -> true\n"));
  BOOST_TEST(contains(text,
                      "admin  put partner acme in default\n"
                      "  url: \"http://127.0.0.1:1/a\" -> \"http://127.0.0.1:1/b\"\n"
                      "  retry.limit: 1 -> 2\n"
                      "  headers: replaced\n"));
  BOOST_TEST(contains(text, "put partner acme in default (new)\n  url: \"http://127.0.0.1:1/a\"\n"));
  BOOST_TEST(run_cli({"audit", "--until", "1h"}).err == "No changes.\n");

  const auto changes = list_changes(*this);
  const Json first_page = parse_json(run_cli({"audit", "--limit", "1", "--json"}).out);
  BOOST_TEST(first_page.at("changes") == Json(boost::json::array(1, changes.at(0))));
  const std::string cursor = get_string(first_page, "/next");
  BOOST_TEST(contains(run_cli({"audit", "--limit", "1"}).err, "--cursor " + cursor));
  BOOST_TEST(parse_json(run_cli({"audit", "--cursor", cursor, "--all", "--json"}).out) ==
             (Json{{"changes", boost::json::array{changes.at(1), changes.at(2)}}, {"next", nullptr}}));
  BOOST_TEST(run_cli({"audit", "--all", "--limit", "1"}).exit_code == 2);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
