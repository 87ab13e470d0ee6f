// Tests nodes that missed commits whose records a rewrite has since deleted.
#include "tests/cluster/layout.hpp"
#include "tests/cluster/programs.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(rewritten_topic)

/// Runs a job, removes it, and waits until the topic has been rewritten without it.
void remove_job_from_topic(const Server& node) {
  const auto is_on_topic = [&] {
    const std::string topic = node.options.topic_prefix + ".journal";
    return std::ranges::any_of(read_topic(get_test_brokers(), topic, "%s"),
                               [](const std::string& line) { return bool(contains(line, "soon-removed")); });
  };
  node.submit(R"({"service":"job","input":"soon-removed"})");
  node.report(node.claim("job"), "success");
  BOOST_TEST(is_on_topic());
  BOOST_TEST(get_value(node.post("/v1/cleanup", R"({"older_than_ms":0})").ok(), "/trimmed") == true);
  BOOST_REQUIRE(wait_until([&] { return !is_on_topic(); }));
}

BOOST_AUTO_TEST_CASE(offline_node_catches_up_from_rewritten_topic) {
  Server a({.config = R"(topic_format = "json")", .kafka = true});
  Server b(
      {.config = a.options.config, .node = "node-b", .kafka = true, .topic_prefix = a.options.topic_prefix});
  const bool is_a_owner =
      wait_for_completed_moves({&a, &b}).at("node-a").owned[get_domain_shard(a, "default")];
  const Server& standby = is_a_owner ? b : a;
  const std::string retained_id = b.submit(R"({"service":"later","input":"kept"})");
  const std::string deleted_user_token = a.create_user("former", "default", "viewer").token;

  BOOST_TEST_CHECKPOINT("a cleanup by a node that does not own the shard, while both mirror it");
  b.submit(R"({"service":"job"})");
  b.report(b.claim("job"), "success");
  BOOST_TEST(get_value(standby.post("/v1/cleanup", R"({"older_than_ms":0})").ok(), "/trimmed") == true);
  BOOST_TEST((a.list_tasks() == b.list_tasks() && a.list_tasks().size() == 1U));

  BOOST_TEST_CHECKPOINT("stopped");
  a.submit(R"({"service":"job","input":"erased-while-offline"})");
  a.report(a.claim("job"), "success");
  const auto is_in_mirror = [&] {
    return (read_file(b.data_directory() / "journal.db") + read_file(b.data_directory() / "journal.db-wal"))
        .contains("erased-while-offline");
  };
  BOOST_TEST(wait_until(is_in_mirror));
  BOOST_TEST(b.stop() == 0);
  wait_for_balanced_layout({&a});
  a.post("/v1/tasks/erase", R"({"filter":{"service":"job"}})").ok();
  a.remove("/v1/users/former").ok();
  const std::string user_shard_domain = create_shard_domains(a)[account_shard];
  BOOST_TEST(get_value(a.post("/v1/cleanup?domain=" + user_shard_domain, R"({"older_than_ms":0})").ok(),
                       "/trimmed") == true);
  remove_job_from_topic(a);
  b.start();
  BOOST_TEST(b.with_token(deleted_user_token).get("/v1/tasks").status == 401);
  wait_for_completed_moves({&a, &b});
  BOOST_TEST((b.list_tasks() == a.list_tasks()));
  BOOST_TEST(wait_until([&] { return !is_in_mirror(); }));

  BOOST_TEST_CHECKPOINT("frozen");
  b.freeze();
  wait_for_balanced_layout({&a});
  remove_job_from_topic(a);
  b.thaw();
  BOOST_TEST(wait_until([&] { return b.get("/v1/tasks").text == a.get("/v1/tasks").text; }));
  BOOST_TEST(a.stop() == 0);
  BOOST_TEST(get_string(b.claim("later"), "/input") == "kept");
  BOOST_TEST(contains(verify_node(b, get_test_brokers()), "match the replay"));

  std::set<std::string> headers;
  BOOST_TEST(wait_until([&] {
    headers.insert_range(read_topic(get_test_brokers(), a.options.topic_prefix + ".tasks.default", "%h"));
    // Four jobs with three events and their Removed, one Erased, and two events of the retained task.
    return headers.size() == 4 * 4 + 1 + 2;
  }));
  for (const auto& [type, expected] : {std::pair{"waybill.task.removed", 4}, {"waybill.task.erased", 1}})
    BOOST_TEST(std::ranges::count_if(headers, [&](const std::string& line) { return line.contains(type); }) ==
               expected);
}

BOOST_AUTO_TEST_CASE(journal_with_removed_frames_migrates_and_publishes_the_remaining_events) {
  Server embedded({.kafka = false});
  const std::string retained_id = embedded.submit(R"({"service":"later","input":"kept"})");
  const std::string removed_id = embedded.submit(R"({"service":"job"})");
  embedded.report(embedded.claim("job"), "success");
  BOOST_TEST(get_value(embedded.post("/v1/cleanup", R"({"older_than_ms":0})").ok(), "/trimmed") == true);
  embedded.stop();
  Server node({.kafka = true, .start = false});
  for (int run = 0; run < 2; ++run) {
    run_checked({get_waybill_path(), "migrate", "--data", embedded.data_directory(), "--kafka",
                 get_test_brokers(), "--topic-prefix", node.options.topic_prefix});
  }
  node.start();
  BOOST_TEST(get_string(node.claim("later"), "/input") == "kept");
  BOOST_TEST(wait_until([&] {
    Strings keys = read_topic(get_test_brokers(), node.options.topic_prefix + ".tasks.default", "%k");
    std::ranges::sort(keys);
    return keys == Strings{retained_id, retained_id, removed_id};
  }));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
