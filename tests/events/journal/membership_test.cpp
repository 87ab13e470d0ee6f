// What a node advertises in the consumer group, and which members it refuses to run beside.
#include "events/journal/kafka/membership.hpp"

#include "events/journal/kafka/consumer_group.hpp"
#include "events/journal/kafka/topics.hpp"
#include "tests/events/journal/backends.hpp"
#include "tests/events/journal/kafka_probe.hpp"
#include "tests/support/end_to_end.hpp"

namespace waybill::test {
namespace {

constexpr const char* format_1_client_id = "old/mirror-of-old/77/1000/12345/http://old.example:7420";

struct MembershipFixture : KafkaBackend {
  /// Creates the topics, and returns once the group has assigned the partitions to `client_id`.
  void join_as(const std::string& client_id) {
    open();
    other_member.emplace(settings, client_id, [] {});
    other_member->join();
    BOOST_REQUIRE(wait_until([&] { return other_member->poll() && other_member->is_coordinator(); }));
  }

  std::optional<kafka::ConsumerGroup> other_member;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(client_ids)

BOOST_AUTO_TEST_CASE(client_id_carries_the_format_and_the_secret_fingerprints) {
  const kafka::GroupMember member{
      {"a", "https://a.example:7420/base", 5, 9, {11, 4'000'000'000}}, "mirror", 1'000};
  const auto parsed = kafka::parse_client_id(kafka::format_client_id(member));
  BOOST_REQUIRE(parsed);
  BOOST_TEST((parsed->node == member.node));
  BOOST_TEST(parsed->advertises_format);
}

BOOST_AUTO_TEST_CASE(client_id_without_a_format_is_a_format_1_node) {
  const auto parsed = kafka::parse_client_id(format_1_client_id);
  BOOST_REQUIRE(parsed);
  BOOST_TEST((parsed->node == KafkaNode{"old", "http://old.example:7420", 77, 1, {12'345}}));
  BOOST_TEST(!parsed->advertises_format);
}

BOOST_AUTO_TEST_CASE(foreign_client_id_is_not_a_node) {
  for (const char* client_id : {"", "rdkafka", "a/m/x/1/0/v2/3/http://a", "a/m/1/1/0/v2/3,x/http://a"})
    BOOST_TEST(!kafka::parse_client_id(client_id), client_id);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(group_members, MembershipFixture)

BOOST_AUTO_TEST_CASE(node_does_not_start_beside_a_live_format_1_node) {
  join_as(format_1_client_id);
  const std::string message = get_exception_message([&] { open(); });
  BOOST_TEST(contains(message, "node old at http://old.example:7420 runs an older waybill"));
  BOOST_TEST(contains(message, "stop all nodes"));
  BOOST_TEST(read_records(settings, kafka::get_journal_topic(settings)).empty());
}

BOOST_AUTO_TEST_CASE(node_starts_once_a_format_1_node_has_left_the_group) {
  join_as(format_1_client_id);
  // The member must outlast the node's first look at the group, but not a session timeout.
  const std::jthread leaver([&] {
    std::this_thread::sleep_for(std::chrono::seconds(2));
    other_member.reset();
  });
  BOOST_TEST(RunningJournal(open()).write(0, "one")->number() == 1u);
}

BOOST_AUTO_TEST_CASE(membership_has_the_format_of_each_node) {
  auto newer = make_options("a");
  newer.self.format = commit_format + 1;
  RunningJournal a(open_kafka_journal(newer), newer.self.incarnation);
  a.write(0, "a");

  std::atomic<bool> has_both_formats = false;
  auto current = make_options("b");
  current.on_membership_changed = [&](const Membership& membership) {
    const auto& nodes = membership.nodes;
    if (nodes.size() == 2 && nodes[0].format == commit_format + 1 && nodes[1].format == commit_format)
      has_both_formats = true;
  };
  const RunningJournal b(open_kafka_journal(current), current.self.incarnation);
  BOOST_TEST(wait_until([&] { return has_both_formats.load(); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill::test
