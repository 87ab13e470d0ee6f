// One task topic rejects every record, while another domain shares its shard.
#include "events/journal/kafka/admin.hpp"
#include "tests/cluster/programs.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(blocked_topic)

void reset_topic_configuration(const kafka::Admin& admin, const std::string& topic) {
  rd_kafka_ConfigResource_t* resource = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str());
  const kafka::Queue replies(rd_kafka_queue_new(admin.client().get()));
  rd_kafka_AlterConfigs(admin.client().get(), &resource, 1, nullptr, replies.get());
  rd_kafka_ConfigResource_destroy(resource);
  const kafka::Event reply(rd_kafka_queue_poll(replies.get(), -1));
  BOOST_REQUIRE(!rd_kafka_event_error(reply.get()));
}

BOOST_AUTO_TEST_CASE(blocked_topic_delays_no_other_topic_and_loses_no_event) {
  Server server({.config = "shards = 1", .kafka = true});
  const std::string topic_prefix = server.options.topic_prefix + ".tasks.";
  kafka::Admin admin({.brokers = get_test_brokers()});
  admin.ensure_topic(topic_prefix + "sales", 1, {{"max.message.bytes", "20"}});
  server.put("/v1/domains/sales").ok();

  std::map<std::string, Strings> submitted_ids;
  const auto submit_task = [&](const std::string& domain) {
    const Json task = server.post("/v1/tasks?domain=" + domain, R"({"service":"a"})").ok();
    submitted_ids[domain].push_back(get_string(task, "/id"));
  };
  const auto wait_for_blocked_count = [&](const std::string& count) {
    return wait_until([&] {
      return server.get("/metrics").text.contains("\nwaybill_task_topics_blocked " + count + "\n");
    });
  };
  const auto submit_to_both_domains = [&] {
    submit_task("sales");
    submit_task("default");
    BOOST_REQUIRE(wait_until([&] {
      return std::ranges::contains(read_topic(get_test_brokers(), topic_prefix + "default", "%k"),
                                   submitted_ids["default"].back());
    }));
    BOOST_REQUIRE(wait_for_blocked_count("1"));
  };
  submit_to_both_domains();
  submit_to_both_domains();
  BOOST_TEST(contains(server.read_log(), "cannot write to topic " + topic_prefix + "sales"));

  // A cleanup waits only for the events of its own domain.
  server.report(server.claim("a"), "success");
  BOOST_TEST(get_integer(server.post("/v1/cleanup", R"({"older_than_ms":0})").ok(), "/changed") == 1);

  // Without its data directory, the node has only the state that a new owner would have.
  server.stop();
  std::filesystem::remove_all(server.data_directory());
  server.start();
  submit_to_both_domains();

  reset_topic_configuration(admin, topic_prefix + "sales");
  BOOST_REQUIRE(wait_for_blocked_count("0"));
  submit_task("sales");
  BOOST_TEST(wait_until([&] {
    return read_topic(get_test_brokers(), topic_prefix + "sales", "%k") == submitted_ids["sales"];
  }));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
