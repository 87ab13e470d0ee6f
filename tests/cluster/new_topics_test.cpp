// Many domains have no task topic yet.
#include "events/journal/kafka/range_publisher.hpp"
#include "events/journal/kafka/topics.hpp"
#include "events/journal/sqlite/journal_reader.hpp"
#include "tests/cluster/programs.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(new_topics)

std::string submit_to_domain(const Server& server, const std::string& domain) {
  return get_string(server.post("/v1/tasks?domain=" + domain, R"({"service":"a"})").ok(), "/id");
}

BOOST_AUTO_TEST_CASE(main_pass_publishes_past_a_missing_topic_without_creating_it) {
  Server source({.config = "shards = 1", .kafka = false});
  source.put("/v1/domains/sales").ok();
  submit_to_domain(source, "sales");
  const std::string id = submit_to_domain(source, "default");
  source.stop();

  // Provides a topic prefix, and deletes its topics.
  const Server target({.config = "shards = 1", .kafka = true});
  const KafkaSettings settings{.brokers = get_test_brokers(), .topic_prefix = target.options.topic_prefix};
  kafka::Admin admin(settings);
  const std::string topic = kafka::ensure_task_topic(admin, settings, "default");
  const std::atomic<kafka::Time> no_deadline = kafka::Time::max();
  kafka::RangePublisher publisher(settings, admin, source.data_directory(), no_deadline,
                                  kafka::TopicCreation::disabled);
  const CommitNumber head = open_journal_reader(source.data_directory())->read_head(0).number;
  // The first look-up of a new topic may time out.
  BOOST_REQUIRE(wait_until([&] {
    const auto result = publisher.publish_streams(0, {{"default", 0}, {"sales", 0}}, head);
    BOOST_TEST(result.errors.contains("sales"));
    return result.errors.size() == 1;
  }));
  BOOST_TEST(read_topic(settings.brokers, topic, "%k") == Strings{id});
  BOOST_TEST(!admin.find_topic(kafka::get_task_topic(settings, "sales")));
}

BOOST_AUTO_TEST_CASE(each_new_topic_receives_each_event_once) {
  const Server server({.config = "shards = 1", .kafka = true});
  std::map<std::string, Strings> submitted_ids;
  for (const char* domain : {"a", "b", "c", "d"}) {
    server.put(std::string("/v1/domains/") + domain).ok();
    submitted_ids[domain];
    // The earlier domains return to the main pass while their events keep arriving.
    for (int count = 0; count < 20; ++count) {
      for (auto& [name, ids] : submitted_ids) ids.push_back(submit_to_domain(server, name));
    }
  }
  kafka::Admin admin({.brokers = get_test_brokers()});
  for (const auto& [domain, ids] : submitted_ids) {
    const std::string topic = server.options.topic_prefix + ".tasks." + domain;
    admin.wait_for_topic(topic);
    Strings keys;
    BOOST_TEST(wait_until(
        [&] { return (keys = read_topic(get_test_brokers(), topic, "%k")).size() >= ids.size(); }));
    BOOST_TEST(std::ranges::is_permutation(keys, ids));
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
