#include <future>

#include "tests/support/suite_server.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(authorization, SuiteServer, *SuiteServer::with_config())

BOOST_AUTO_TEST_CASE(token_is_shown_once_and_can_be_rotated_and_revoked) {
  const auto run_and_get_token = [&](const Strings& words) {
    return get_string(parse_json(run_cli(words).out), "/token");
  };
  BOOST_TEST(run_cli({"domain", "put", "keys"}).exit_code == 0);
  const Api first = with_token(run_and_get_token({"user", "put", "zoë", "--role", "keys=viewer", "--json"}));
  BOOST_TEST(first.get("/v1/me").text ==
             R"({"name":"zoë","administrator":false,"roles":{"keys":"viewer"},"read_only":false})");
  BOOST_TEST(contains(first.run_cli({"user", "list"}).err, "needs the administrator's token"));

  const ProcessResult changed = run_cli({"user", "put", "zoë", "--role", "keys=worker"});
  for (const std::string& text : {changed.out, run_cli({"user", "show", "zoë"}).out, get("/v1/users").text}) {
    BOOST_TEST((contains(text, "worker") && !text.contains("token")), text);
  }
  const std::string waiting = R"({"worker":"w","services":["a"],"wait_ms":50000})";
  auto stale_claim =
      std::async(std::launch::async, [&] { return first.post("/v1/claims?domain=keys", waiting); });
  sleep_ms(100);

  const Api second = with_token(run_and_get_token({"user", "rotate", "zoë", "--json"}));
  BOOST_TEST((first.get("/v1/me").status == 401 && second.get("/v1/me").status == 200));
  const std::string id = get_string(post("/v1/tasks?domain=keys", R"({"service":"a"})").ok(), "/id");
  BOOST_TEST(stale_claim.get().status == 401);
  BOOST_TEST(get_string(second.post("/v1/claims?domain=keys", waiting).ok(), "/attempts/0/task") == id);

  BOOST_TEST(run_cli({"user", "revoke", "zoë"}).exit_code == 0);
  BOOST_TEST(second.get("/v1/me").status == 401);
  BOOST_TEST(run_cli({"user", "delete", "zoë"}).exit_code == 0);
  std::string trail;
  const Json audit = get("/v1/audit?subject=user&name=zo%C3%AB").ok();
  for (const Json& change : audit.at("changes").as_array())
    trail += get_string(change, "/by") + " " + get_string(change, "/verb") + ", ";
  BOOST_TEST(trail == "admin remove, admin revoke_token, admin rotate_token, admin put, admin put, ");
}

BOOST_AUTO_TEST_CASE(domains_are_isolated) {
  const Api owner = create_user("owner", "hidden", "admin");
  const Api other_domain_admin = create_user("stranger", "open", "admin");
  owner.put("/v1/queues/hidden?domain=hidden").ok();
  owner.put("/v1/partners/hidden?domain=hidden", R"({"url":"http://127.0.0.1:1","queue":"hidden"})").ok();
  owner
      .put("/v1/schedules/hidden?domain=hidden",
           R"({"type":"repeat","interval_ms":9000000,"task":{"service":"s"}})")
      .ok();
  owner.post("/v1/partners/hidden/documents?domain=hidden&id=d", "bytes").ok();
  const std::string keyed = R"({"service":"hidden","idempotency_key":"k"})";
  const std::string id = get_string(owner.post("/v1/tasks?domain=hidden", keyed).ok(), "/id");
  const std::string claim = R"({"worker":"w","services":["hidden"],"claim_id":"c"})";
  const Json attempt = get_value(owner.post("/v1/claims?domain=hidden", claim).ok(), "/attempts/0");

  for (const char* path : {"/v1/tasks", "/v1/stats?group_by=service", "/v1/partners", "/v1/queues",
                           "/v1/schedules", "/v1/audit", "/metrics"}) {
    BOOST_TEST(contains(owner.get(path).text, "hidden"), path);
    const HttpReply reply = other_domain_admin.get(path);
    BOOST_TEST((reply.status == 200 && !reply.text.contains("hidden")), path << reply.text);
  }
  BOOST_TEST(other_domain_admin.post("/v1/claims?domain=open", claim).text == R"({"attempts":[]})");
  BOOST_TEST(get_value(other_domain_admin.report(attempt, "success"), "/ok") == false);
  BOOST_TEST(
      get_value(other_domain_admin.post("/v1/tasks/interrupt", R"({"filter":{"service":"hidden"}})").json(),
                "/matched") != 1);
  other_domain_admin.post("/v1/tasks/interrupt?domain=open", R"({"filter":{"domain":"hidden"}})");
  BOOST_TEST(other_domain_admin.post("/v1/tasks?domain=open", keyed).status == 201);

  other_domain_admin.put("/v1/partners/p?domain=open", R"({"url":"http://127.0.0.1:1"})").ok();
  for (const std::string& cross_domain_task :
       {R"({"service":"a","parent":")" + id + "\"}", R"({"service":"a","after":[")" + id + "\"]}",
        std::string(R"({"partner":"hidden","document":{"content":""}})"),
        std::string(R"({"partner":"p","document":{"id":"d"}})")}) {
    BOOST_TEST(other_domain_admin.post("/v1/tasks?domain=open", cross_domain_task).status == 400,
               cross_domain_task);
  }
  BOOST_TEST(other_domain_admin.post("/v1/claims?domain=open", R"({"worker":"w","queue":"hidden"})").status ==
             400);
  BOOST_TEST(get_history(id) == "Created Attempted");
  for (const Json& event : list_events(id)) BOOST_TEST(get_value(event, "/by") == "owner");
  BOOST_TEST(get_value(owner.report(attempt, "success"), "/ok") == true);
}

BOOST_AUTO_TEST_CASE(run_as_does_not_escalate_privileges) {
  const Api operator_user = create_user("lower", "lend", "operator");
  const Api admin_user = create_user("upper", "lend", "admin");
  create_user("watcher", "lend", "viewer");
  const auto put_schedule = [](const Api& api, const std::string& run_as, const std::string& service) {
    return api
        .put("/v1/schedules/s?domain=lend", R"({"type":"repeat","interval_ms":20,"overlap":true,"run_as":")" +
                                                run_as + R"(","task":{"service":")" + service + "\"}}")
        .status;
  };
  BOOST_TEST(put_schedule(operator_user, "upper", "a") == 403);
  BOOST_TEST(put_schedule(operator_user, "lower", "waybill.cleanup") == 403);
  BOOST_TEST(put_schedule(admin_user, "lower", "waybill.cleanup") == 403);
  for (const char* invalid_user : {"admin", "waybill", "watcher", "nobody"})
    BOOST_TEST(put_schedule(admin_user, invalid_user, "a") == 400);
  for (const char* task :
       {R"({"service":"waybill.cleanup"})", R"({"service":"a","steps":[{"service":"waybill.cleanup"}]})"}) {
    BOOST_TEST(operator_user.post("/v1/tasks?domain=lend", task).status == 403);
  }

  BOOST_TEST(put_schedule(admin_user, "lower", "a") == 201);
  BOOST_REQUIRE(wait_until([&] { return !admin_user.list_tasks().empty(); }));
  BOOST_TEST(get_value(list_events(get_string(admin_user.list_tasks().back(), "/id")).front(), "/by") ==
             "lower");
  remove("/v1/users/lower").ok();
  BOOST_TEST(
      wait_until([&] { return bool(contains(get("/v1/schedules/s/skips?domain=lend").text, "run_as")); }));
  remove("/v1/schedules/s?domain=lend").ok();
}

BOOST_AUTO_TEST_CASE(only_admin_can_restart_or_resubmit_cleanup) {
  const Api operator_user = create_user("restarter", "tidy", "operator");
  const std::string cleanup =
      R"({"service":"waybill.cleanup","input":{"older_than_ms":0},"delay_ms":9000000})";
  const std::string id = get_string(post("/v1/tasks?domain=tidy", cleanup).ok(), "/id");
  const std::string other = get_string(post("/v1/tasks?domain=tidy", R"({"service":"a"})").ok(), "/id");
  BOOST_TEST(operator_user.post("/v1/tasks/" + id + "/resubmit").status == 403);
  const std::string all = R"({"filter":{"domain":"tidy"}})";
  BOOST_TEST(get_value(operator_user.post("/v1/tasks/interrupt", all).ok(), "/changed") == 2);
  BOOST_TEST(operator_user.post("/v1/tasks/" + id + "/restart").status == 403);
  BOOST_TEST(get_value(operator_user.post("/v1/tasks/restart", all).ok(), "/changed") == 1);
  BOOST_TEST(get_status(id) == "STOPPED");
  BOOST_TEST(operator_user.post("/v1/tasks/" + other + "/resubmit").status == 200);
  BOOST_TEST(post_action(id, "restart").status == 200);
}

BOOST_AUTO_TEST_CASE(audit_trail_records_author_and_change_without_secrets) {
  const Api admin_user = create_user("keeper", "kept", "admin");
  const Api operator_user = create_user("holder", "kept", "operator");
  admin_user.put("/v1/queues/q?domain=kept").ok();
  admin_user.put("/v1/partners/p?domain=kept", R"({"url":"http://127.0.0.1:1","headers":{"Key":"private"}})")
      .ok();
  operator_user.post("/v1/partners/p/hold?domain=kept").ok();
  operator_user
      .put("/v1/schedules/s?domain=kept", R"({"type":"complex","cron":"@yearly","task":{"service":"a"}})")
      .ok();
  BOOST_TEST(operator_user.remove("/v1/queues/q?domain=kept").status == 403);
  admin_user.remove("/v1/schedules/s?domain=kept").ok();
  const HttpReply audit = admin_user.get("/v1/audit");
  const Json changes = audit.ok().at("changes");
  std::string trail;
  for (const Json& change : changes.as_array())
    trail += get_string(change, "/by") + " " + get_string(change, "/verb") + " " +
             get_string(change, "/name") + ", ";
  BOOST_TEST(trail == "keeper remove s, holder put s, holder hold p, keeper put p, keeper put q, ");
  BOOST_TEST(!audit.text.contains("private"));
}

BOOST_AUTO_TEST_CASE(only_empty_domain_can_be_deleted) {
  const auto get_delete_error = [&] { return remove("/v1/domains/old").text; };
  create_user("last", "old", "viewer");
  BOOST_TEST(contains(get_delete_error(), "user last has a role"));
  remove("/v1/users/last").ok();
  put("/v1/queues/q?domain=old").ok();
  BOOST_TEST(contains(get_delete_error(), "has the queue"));
  remove("/v1/queues/q?domain=old").ok();
  const std::string id = get_string(post("/v1/tasks?domain=old", R"({"service":"a"})").ok(), "/id");
  post("/v1/tasks/" + id + "/interrupt").ok();
  BOOST_TEST(contains(get_delete_error(), "has tasks"));
  BOOST_REQUIRE(wait_until([&] {
    return get_value(post("/v1/cleanup?domain=old", R"({"older_than_ms":0})").ok(), "/changed") == 1;
  }));
  BOOST_TEST(run_cli({"domain", "delete", "old"}).exit_code == 0);
  BOOST_TEST(post("/v1/tasks?domain=old", R"({"service":"a"})").status == 404);
  BOOST_TEST(remove("/v1/domains/default").status == 409);

  const Api new_admin = create_user("heir", "old", "admin");
  BOOST_TEST(!contains(new_admin.get("/v1/audit").text, R"("name":"q")"));
  BOOST_TEST(contains(get("/v1/audit").text, R"("name":"q")"));
  BOOST_TEST(!contains(new_admin.get("/metrics").text, R"(service="a")"));
}

BOOST_AUTO_TEST_CASE(command_runs_only_for_its_domains_and_users_survive_restart) {
  Server dedicated_server;
  const Api outsider = dedicated_server.create_user("outsider", "out", "admin");
  dedicated_server.put("/v1/domains/in").ok();
  const std::string secret = R"({"service":"secret"})";
  const std::string early_task = get_string(outsider.post("/v1/tasks?domain=out", secret).ok(), "/id");
  dedicated_server.options.config = "[services.secret]\ncommand = [\"true\"]\ndomains = [\"in\"]";
  dedicated_server.stop();
  dedicated_server.start();

  BOOST_TEST(outsider.post("/v1/tasks?domain=out", secret).status == 403);
  dedicated_server.wait_for_status(
      get_string(dedicated_server.post("/v1/tasks?domain=in", secret).ok(), "/id"), "DONE");
  BOOST_TEST(outsider.get_status(early_task) == "NEW");
  for (const auto& file : std::filesystem::directory_iterator(dedicated_server.data_directory())) {
    if (file.is_regular_file()) BOOST_TEST(!read_file(file).contains(outsider.token), file);
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
