// Tests each kind of request through a node that does not keep the request's shard.
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "tests/cluster/event_reader.hpp"
#include "tests/cluster/three_node_cluster.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(remote_shards)

struct RemoteShardsFixture : ThreeNodeCluster {
  /// Returns the body, which must be the same through every node.
  Json get_from_all_nodes(const std::string& path) const {
    BOOST_TEST_INFO_SCOPE(path);
    const Json body = a.get(path).ok();
    BOOST_TEST(b.get(path).ok() == body);
    BOOST_TEST(c.get(path).ok() == body);
    return body;
  }

  /// Reads pages of three items. They must equal the single page that a higher `limit` returns.
  boost::json::array read_pages(const std::string& path, const char* member) const {
    const std::string prefix = path + (path.contains('?') ? "&" : "?") + "limit=";
    boost::json::array items;
    for (std::string cursor;;) {
      const Json page = get_from_all_nodes(prefix + "3" + cursor);
      for (const Json& item : page.at(member).as_array()) items.push_back(item);
      if (page.at("next").is_null()) break;
      cursor = "&cursor=" + get_string(page, "/next");
    }
    BOOST_TEST(Json(items) == entry.get(prefix + "1000").ok().at(member));
    return items;
  }

  /// Submits 24 jobs of a new service that has a partition in each shard.
  void submit_partitioned_jobs(const std::string& service) const {
    entry.put("/v1/services/" + service, R"({"partitions":8})").ok();
    boost::json::array tasks;
    for (int index = 0; index < 24; ++index)
      tasks.push_back(
          {{"service", service}, {"input", "data"}, {"idempotency_key", service + std::to_string(index)}});
    entry.post("/v1/tasks/batch", boost::json::object{{"tasks", tasks}}).ok();
  }

  void check_task_reads_and_actions() const {
    const std::string id = entry.submit(R"({"service":"parent","retry":{"limit":0}})");
    const std::string path = "/v1/tasks/" + id;
    const Json attempt = entry.claim("parent");
    entry.report(attempt, "fail", {{"log", "a log line"}});
    BOOST_TEST(get_string(get_from_all_nodes(path), "/status") == "FAILED");
    BOOST_TEST(get_string(get_from_all_nodes(path + "/events"), "/events/1/type") == "Attempted");
    BOOST_TEST(get_from_all_nodes(path + "/attempts").at("attempts").as_array().size() == 1U);
    for (const Server* node : nodes) BOOST_TEST(contains(node->get(path + "/log").text, "a log line"));

    BOOST_TEST(get_string(entry.post(path + "/restart").ok(), "/status") == "PENDING");
    const std::string child_id = entry.submit(Json{{"service", "child"}, {"parent", id}});
    BOOST_TEST(contains(JsonBody(get_from_all_nodes(path + "/tree")).text, child_id));
    entry.post(path + "/interrupt").ok();
    entry.wait_for_status(id, "STOPPED");
    BOOST_TEST(entry.post(path + "/interrupt").status == 409);

    const std::string replaced_path = "/v1/tasks/" + entry.submit(R"({"service":"replaced"})");
    entry.post(replaced_path + "/resubmit").ok();
    BOOST_TEST(entry.get_status(get_string(get_from_all_nodes(replaced_path), "/resubmitted_as")) == "NEW");
  }

  void check_lists_and_counts() const {
    for (const std::string& domain : shard_domains) {
      for (int count = 0; count < 2; ++count)
        entry.post("/v1/tasks?domain=" + domain, R"({"service":"listed"})").ok();
      entry.put("/v1/partners/listed?domain=" + domain, Json{{"url", receiver.url()}}).ok();
    }
    const boost::json::array tasks = read_pages("/v1/tasks?service=listed", "tasks");
    BOOST_TEST(tasks.size() == 16U);
    BOOST_TEST(std::ranges::is_sorted(tasks, std::greater{},
                                      [](const Json& task) { return get_string(task, "/id"); }));
    BOOST_TEST(read_pages("/v1/partners", "partners").size() == 8U);
    BOOST_TEST(std::ranges::count_if(read_pages("/v1/audit", "changes"), [](const Json& item) {
                 return JsonBody(item).text.contains(R"("listed")");
               }) == 8);

    const Json counts = get_from_all_nodes("/v1/stats?service=listed&group_by=domain");
    BOOST_TEST(get_integer(counts, "/status/NEW") == 16);
    BOOST_TEST(counts.at("groups").as_array().size() == 8U);
    const Json chart = get_from_all_nodes("/v1/stats?service=listed&bucket_ms=60000&to=" +
                                          get_string(tasks.front(), "/created_at"));
    std::int64_t created_count = 0;
    for (const Json points = get_value(chart, "/series/0/points"); const Json& point : points.as_array())
      created_count += get_integer(point, "/created");
    BOOST_TEST(created_count == 16);

    BOOST_TEST(sum_metric("waybill_tasks{", R"(service="listed")") == 16);
    BOOST_TEST(sum_metric("waybill_tasks_created_total{", R"(service="listed")") == 16);
    BOOST_TEST(sum_metric("waybill_shards_owned ", "") == 8);
  }

  std::int64_t sum_metric(std::string_view prefix, std::string_view label) const {
    std::int64_t sum = 0;
    for (const Server* node : nodes) {
      for (const std::string& line : Strings(absl::StrSplit(node->get("/metrics").text, '\n'))) {
        if (line.starts_with(prefix) && line.contains(label)) sum += std::stoll(line.substr(line.rfind(' ')));
      }
    }
    return sum;
  }

  void check_event_stream_resumes_on_other_nodes() const {
    EventReader reader;
    reader.seek_to_end(entry);
    std::multiset<std::string> expected_ids;
    for (const Server* node : nodes) {
      for (const std::string& domain : shard_domains)
        expected_ids.insert(
            get_string(node->post("/v1/tasks?domain=" + domain, R"({"service":"streamed"})").ok(), "/id"));
    }
    for (std::size_t round = 1; round <= 6; ++round)
      reader.read_until(*nodes[round % 3], [&] { return reader.events.size() == 4 * round; });
    BOOST_TEST((reader.list_task_ids("streamed") == expected_ids));
  }

  void check_documents_and_partner_test() const {
    entry.put("/v1/partners/acme", Json{{"url", receiver.url()}}).ok();
    BOOST_TEST(get_value(entry.post("/v1/partners/acme/test").ok(), "/ok") == true);
    std::string content;
    for (int number = 0; content.size() < (3 << 20); ++number) content += std::to_string(number) + " ";
    const Json task = entry.post("/v1/partners/acme/documents?id=PO-1", content).ok();
    entry.wait_for_status(get_string(task, "/id"), "DONE");
    BOOST_TEST((receiver.requests().back().body == content));
    BOOST_TEST(get_string(get_from_all_nodes("/v1/documents/PO-1"), "/status") == "DONE");
    for (const Server* node : nodes) BOOST_TEST((node->get("/v1/documents/PO-1/content").text == content));
    BOOST_TEST(entry.get("/v1/documents/unknown/content").status == 404);
    BOOST_TEST(get_string(entry.post("/v1/partners/acme/hold").ok(), "/name") == "acme");
    get_from_all_nodes("/v1/partners/acme");
    BOOST_TEST(entry.remove("/v1/partners/acme").status == 204);
    for (const Server* node : nodes) BOOST_TEST(node->get("/v1/partners/acme").status == 404);
  }

  void check_schedules() const {
    const std::string path = "/v1/schedules/leap-day";
    entry.put(path, R"({"type":"complex","cron":"0 0 29 2 *","task":{"service":"scheduled"}})").ok();
    const std::string id = get_string(entry.post(path + "/run").ok(), "/last_task");
    BOOST_TEST(get_string(get_from_all_nodes(path), "/last_task") == id);
    BOOST_TEST(read_pages("/v1/schedules", "schedules").size() == 1U);
    get_from_all_nodes(path + "/skips");
    BOOST_TEST(entry.remove(path).status == 204);
  }

  void check_bulk_operations() const {
    const auto run_bulk_action = [&](const std::string& action, const std::string& service) {
      return get_integer(entry.post("/v1/tasks/" + action, Json{{"filter", {{"service", service}}}}).ok(),
                         action == "erase" ? "/erased" : "/changed");
    };
    submit_partitioned_jobs("bulk");
    BOOST_TEST(run_bulk_action("interrupt", "bulk") == 24);
    BOOST_TEST(get_integer(get_from_all_nodes("/v1/stats?service=bulk"), "/status/STOPPED") == 24);
    BOOST_TEST(run_bulk_action("erase", "bulk") == 24);
    // Each node erases its own copy afterwards.
    for (const Server* node : nodes)
      BOOST_TEST(
          wait_until([&] { return !contains(node->get("/v1/tasks?service=bulk").text, R"(_key":"bulk)"); }));
    for (const Json& task : read_pages("/v1/tasks?service=bulk", "tasks"))
      BOOST_TEST(task.at("input").is_null());
    const Json cleanup = entry.post("/v1/cleanup", R"({"older_than_ms":0})").ok();
    BOOST_TEST(get_integer(cleanup, "/changed") >= 24);
    BOOST_TEST(read_pages("/v1/tasks?service=bulk", "tasks").empty());

    submit_partitioned_jobs("expired");
    BOOST_TEST(run_bulk_action("interrupt", "expired") == 24);
    entry.wait_for_status(entry.submit(R"({"service":"waybill.cleanup","input":{"older_than_ms":0}})"),
                          "DONE");
    BOOST_TEST(read_pages("/v1/tasks?service=expired", "tasks").empty());
  }

  void check_accounts() const {
    const auto [owner, standby, non_keeper] = get_roles(account_shard);
    const Api user = non_keeper.create_user("ann", "sales", "admin");
    user.put("/v1/services/resize?domain=sales", R"({"partitions":3})").ok();
    BOOST_TEST(get_from_all_nodes("/v1/services/resize?domain=sales").at("shards").as_array().size() == 3U);
    BOOST_TEST(read_pages("/v1/services?domain=sales", "services").size() == 1U);
    BOOST_TEST(read_pages("/v1/domains", "domains").size() == shard_domains.size() + 2);
    BOOST_TEST(get_string(get_from_all_nodes("/v1/users/ann"), "/roles/sales") == "admin");
    BOOST_TEST(read_pages("/v1/users", "users").size() == 1U);
    BOOST_TEST(get_string(user.get("/v1/me").ok(), "/name") == "ann");
    BOOST_TEST(user.get("/v1/users").status == 403);
    BOOST_TEST(user.list_tasks().empty());
    const std::string foreign_id = entry.submit(R"({"service":"private"})");
    for (const Server* node : nodes)
      BOOST_TEST(node->with_token(user.token).get("/v1/tasks/" + foreign_id).status == 404);

    for (const std::string& domain : domains) {
      const Json partner = {{"url", receiver.url()}, {"headers", {{"X-Key", "key"}}}};
      non_keeper.put("/v1/partners/secured?domain=" + domain, partner).ok();
    }
    BOOST_TEST(get_integer(get_from_all_nodes("/v1/secrets"), "/secrets/0/partners") == 3);

    const Api rotated = user.with_token(get_string(non_keeper.post("/v1/users/ann/rotate").ok(), "/token"));
    BOOST_TEST(rotated.get("/v1/me").status == 200);
    owner.post("/v1/users/ann/revoke").ok();
    for (const Api& revoked : {user, rotated}) {
      BOOST_TEST(revoked.get("/v1/me").status == 401);
      BOOST_TEST(revoked.post("/v1/tasks?domain=sales", R"({"service":"s"})").status == 401);
    }
    for (const char* path : {"/v1/users/ann", "/v1/services/resize?domain=sales", "/v1/domains/sales"}) {
      BOOST_TEST(non_keeper.remove(path).status == 204, path);
      BOOST_TEST(standby.get(path).status == 404, path);
    }
    BOOST_TEST(non_keeper.remove("/v1/domains/" + domains[0]).status == 409);
  }

  Receiver receiver;
  const Server& entry = get_roles("default").non_keeper;
};

// A single test case, so that the checks share one cluster.
BOOST_FIXTURE_TEST_CASE(every_node_gives_the_same_response, RemoteShardsFixture) {
  using Fixture = RemoteShardsFixture;
  for (const auto check :
       {&Fixture::check_lists_and_counts, &Fixture::check_event_stream_resumes_on_other_nodes,
        &Fixture::check_task_reads_and_actions, &Fixture::check_documents_and_partner_test,
        &Fixture::check_schedules, &Fixture::check_bulk_operations, &Fixture::check_accounts}) {
    try {
      (this->*check)();
    } catch (const std::exception& error) {
      BOOST_ERROR(error.what());
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
