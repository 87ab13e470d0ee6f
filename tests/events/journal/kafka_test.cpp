// Cases specific to the Kafka journal: other writers, other nodes and faulty topics.
#include <future>

#include "events/journal/kafka/barriers.hpp"
#include "events/journal/kafka/kafka_transfer.hpp"
#include "events/journal/kafka/topics.hpp"
#include "events/journal/sqlite/journal_reader.hpp"
#include "events/support/buffers.hpp"
#include "schemas/event_generated.h"
#include "tests/events/journal/backends.hpp"
#include "tests/events/journal/kafka_probe.hpp"
#include "tests/support/end_to_end.hpp"

namespace waybill::test {
namespace {

struct KafkaFixture : KafkaBackend {
  std::string topic() const { return settings.topic_prefix + ".journal"; }

  /// As a fenced owner would, or a producer that resends.
  void write_foreign_commit(const CommitPtr& commit) {
    write_record(settings, topic(), commit->shard(),
                 {std::to_string(commit->number()), std::string(commit->bytes())});
  }

  /// Returns why a new node fails, at its start or while it copies the shards.
  std::string get_start_error(const std::string& name = "a") {
    return get_exception_message([&] {
      std::promise<std::string> failure;
      auto options = make_options(name);
      options.on_failure = [&](const std::string& cause) { failure.set_value(cause); };
      const RunningJournal journal(open_kafka_journal(options));
      auto cause = failure.get_future();
      if (cause.wait_for(std::chrono::milliseconds(default_timeout_ms)) == std::future_status::ready)
        throw std::runtime_error(cause.get());
    });
  }

  std::int64_t get_oldest_offset() const { return kafka::Admin(settings).query_start_offset(topic(), 0); }

  void delete_before(std::int64_t offset) const { kafka::Admin(settings).delete_records(topic(), 0, offset); }

  void remove_topics() {
    delete_topics(settings.topic_prefix);
    kafka::Admin admin(settings);
    BOOST_REQUIRE(wait_until([&] { return !admin.find_topic(topic()); }));
  }

  std::vector<Record> wait_for_published(const std::string& domain, std::size_t min_count) {
    std::vector<Record> records;
    BOOST_REQUIRE(wait_until([&] {
      records = read_records(settings, settings.topic_prefix + ".tasks." + domain);
      return records.size() >= min_count;
    }));
    return records;
  }
};

std::string make_event_body(const std::string& domain, std::uint32_t seq,
                            schema::EventType type = schema::EventType::Progressed) {
  schema::EventT event;
  event.task = "T1";
  event.domain = domain;
  event.seq = seq;
  event.type = type;
  event.at = 1'000;
  return pack(event);
}

void write_event(RunningJournal& journal, const std::string& body) {
  BOOST_REQUIRE(journal.try_write(0, [&](CommitBuilder& builder) {
    builder.add(FrameKind::payload, "never published");
    builder.add(FrameKind::event, body);
  }));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(on_broker, KafkaFixture)

BOOST_AUTO_TEST_CASE(fenced_writer_is_never_acknowledged) {
  RunningJournal journal(open());
  const ShardHead head = journal.write(0, "one")->head();
  write_foreign_commit(make_next_commit(0, test_shard_count, head, "usurper", 99));
  BOOST_TEST(!journal.try_write(0, "deposed"));
  journal.write(0, "again");
  BOOST_TEST(read_payloads(*journal->open_reader(), 0) == "one usurper again");
  BOOST_TEST(journal.shard(0).stored.size() == 3u);

  mirror_kafka(settings, directory.path() / "copy", {});
  BOOST_TEST(read_payloads(*open_journal_reader(directory.path() / "copy"), 0) == "one usurper again");
}

BOOST_AUTO_TEST_CASE(idle_owner_detects_another_writer_when_it_syncs) {
  RunningJournal journal(open());
  journal.wait_for_all_terms();
  write_foreign_commit(make_next_commit(0, test_shard_count, journal.write(0, "one")->head(), "usurper", 99));
  BOOST_TEST(journal.sync());
  BOOST_TEST(journal.shard(0).revocation_count == 1);
  BOOST_TEST(read_payloads(*journal->open_reader(), 0) == "one usurper");
}

BOOST_AUTO_TEST_CASE(duplicate_late_and_foreign_records_are_ignored) {
  RunningJournal journal(open());
  journal.wait_for_all_terms();
  const CommitPtr first = journal.write(0, "one");
  write_foreign_commit(first);
  journal.write(0, "two");
  write_foreign_commit(make_next_commit(0, test_shard_count, first->head(), "late", 99));
  write_record(settings, topic(), 0, {"", "typed into kcat"});
  BOOST_TEST(journal.sync());
  journal.write(0, "three");
  BOOST_TEST(journal.shard(0).revocation_count == 0);
  BOOST_TEST(journal.shard(0).stored.size() == 3u);
  BOOST_TEST(read_payloads(*journal->open_reader(), 0) == "one two three");
}

BOOST_AUTO_TEST_CASE(deleted_mirror_is_refilled) {
  RunningJournal(open()).write(1, "kept");
  std::filesystem::remove_all(make_options().data_directory);
  RunningJournal journal(open());
  journal.write(1, "more");
  BOOST_TEST(read_payloads(*journal->open_reader(), 1) == "kept more");
}

BOOST_AUTO_TEST_CASE(topic_that_could_lose_commits_is_rejected) {
  const kafka::Properties unsafe = {{"retention.ms", "604800000"},
                                    {"retention.bytes", "1000000000"},
                                    {"cleanup.policy", "compact"},
                                    {"max.message.bytes", "100000"}};
  for (const auto& [setting, value] : unsafe) {
    KafkaFixture fixture;
    kafka::Properties configuration = {{setting, value}};
    configuration.emplace("retention.ms", "-1");
    kafka::Admin(settings).ensure_topic(fixture.topic(), 1, configuration);
    BOOST_TEST(contains(get_exception_message([&] { fixture.open(); }), setting + "=" + value));
  }
}

BOOST_AUTO_TEST_CASE(an_omitted_topic_setting_is_accepted_and_a_wrong_one_is_rejected) {
  BOOST_CHECK_NO_THROW(kafka::check_journal_topic("t", {8, 3}, {}));
  BOOST_CHECK_THROW(kafka::check_journal_topic("t", {8, 3}, {{"unclean.leader.election.enable", "true"}}),
                    std::runtime_error);
}

BOOST_AUTO_TEST_CASE(a_journal_barrier_is_reused_until_its_shard_is_invalidated) {
  RunningJournal journal(open());
  journal.write(0, "one");
  kafka::BarrierReader reader(settings, test_shard_count);
  BOOST_TEST(reader.find_end_offsets(0b11) == (kafka::Offsets{2, 1}));
  journal.write(0, "two");
  kafka::BarrierProducer(settings, kafka::get_barrier_topic(settings)).write_invalidation(0b01);
  for (int count = 0; count < 5; ++count) BOOST_TEST(reader.find_end_offsets(0b11) == (kafka::Offsets{4, 1}));
  BOOST_TEST(read_records(settings, topic()).size() == 5u);

  journal.write(1, "after a barrier");
  BOOST_TEST(journal.shard(0).revocation_count + journal.shard(1).revocation_count == 0);
  mirror_kafka(settings, directory.path() / "copy", {});
  BOOST_TEST(read_payloads(*open_journal_reader(directory.path() / "copy"), 0) == "one two");
  BOOST_TEST(read_payloads(*open_journal_reader(directory.path() / "copy"), 1) == "after a barrier");
}

BOOST_AUTO_TEST_CASE(recreated_topic_is_rejected) {
  RunningJournal(open()).write(0, "one");
  remove_topics();
  BOOST_TEST(contains(get_exception_message([&] { open(); }), "was deleted, recreated"));
  RunningJournal(open_kafka_journal(make_options("b"))).write(0, "another");
  BOOST_TEST(contains(get_exception_message([&] { open(); }), "was deleted, recreated"));
}

BOOST_AUTO_TEST_CASE(topic_with_a_gap_or_changed_partition_count_is_rejected) {
  kafka::Admin(settings).ensure_topic(topic(), 3, {{"retention.ms", "-1"}});
  write_foreign_commit(make_next_commit(0, 2, {}, "made with two"));
  BOOST_TEST(contains(get_exception_message([&] { open(); }), "has 3 partitions, but was created with 2"));

  KafkaFixture trimmed;
  kafka::Admin(settings).ensure_topic(trimmed.topic(), test_shard_count, {{"retention.ms", "-1"}});
  trimmed.write_foreign_commit(make_next_commit(1, test_shard_count, {.number = 1}, "the second"));
  BOOST_TEST(contains(trimmed.get_start_error(), "commit 1 of shard 1 is missing"));
}

BOOST_AUTO_TEST_CASE(records_deleted_without_a_trim_are_reported_at_every_start) {
  RunningJournal(open()).write(0, "one");
  {
    RunningJournal other(open_kafka_journal(make_options("b")));
    for (const char* text : {"two", "three"}) other.write(0, text);
  }
  delete_before(2);
  for (const char* name : {"a", "a", "new"}) {
    BOOST_TEST(contains(get_exception_message([&] { open_kafka_journal(make_options(name)); }),
                        "commit 2 of shard 0 is missing"));
  }
  delete_before(3);
  BOOST_TEST(contains(get_exception_message([&] { open_kafka_journal(make_options("newer")); }),
                      "every record in partition 0"));
  BOOST_TEST(contains(get_exception_message([&] { open_kafka_journal(make_options("b")); }),
                      "recreated or truncated"));
}

BOOST_AUTO_TEST_CASE(trimmed_partition_may_begin_with_a_fenced_commit) {
  RunningJournal journal(open());
  const CommitPtr first = journal.write(0, "one");
  journal.write(0, "two");
  write_foreign_commit(make_next_commit(0, test_shard_count, first->head(), "late", 99));
  journal.write(0, "three");
  BOOST_REQUIRE(journal.try_write(
      0, [](CommitBuilder& builder) { builder.add(FrameKind::trim, pack(schema::TrimT{.first = 3})); }));
  // A broker that has crashed can show records again that it had deleted.
  for (const std::int64_t offset : {2, 3}) {
    delete_before(offset);
    BOOST_REQUIRE(wait_until([&] { return get_oldest_offset() == offset; }));
    const auto copy = directory.path() / std::to_string(offset);
    mirror_kafka(settings, copy, {});
    BOOST_TEST(open_journal_reader(copy)->read_base(0).number == 2u);
    BOOST_TEST(get_payload(*open_journal_reader(copy)->read_commit(0, 3)) == "three");
  }
}

BOOST_AUTO_TEST_CASE(fenced_commit_that_precedes_the_copies_of_a_rewrite_is_not_accepted) {
  RunningJournal journal(open());
  const CommitPtr first = journal.write(0, "one");
  const CommitPtr second = journal.write(0, "two");
  const kafka::Rewrite rewrite{.first = 1, .start_offset = 2};
  const auto write_copy = [&](const CommitPtr& commit) {
    write_record(settings, topic(), 0,
                 {kafka::RecordKey{commit->number(), rewrite}.to_string(), std::string(commit->bytes())});
  };
  write_copy(first);
  write_foreign_commit(make_next_commit(0, test_shard_count, first->head(), "fenced", 99));
  journal.write(0, "three");
  write_copy(second);
  delete_before(rewrite.start_offset);
  const auto copy = directory.path() / "copy";
  // The second call resumes from the first one's mirror.
  for (const char* expected : {"one two three", "one two three four"}) {
    mirror_kafka(settings, copy, {});
    BOOST_TEST(read_payloads(*open_journal_reader(copy), 0) == expected);
    journal.write(0, "four");
  }
}

BOOST_AUTO_TEST_CASE(corrupt_record_stops_the_node) {
  std::promise<std::string> failure;
  auto custom_options = make_options();
  custom_options.on_failure = [&](const std::string& cause) { failure.set_value(cause); };
  RunningJournal journal(open_kafka_journal(custom_options));
  std::string bytes(make_next_commit(0, test_shard_count, journal.write(0, "one")->head(), "two")->bytes());
  bytes.back() ^= 1;
  write_record(settings, topic(), 0, {"2", bytes});
  BOOST_TEST(!journal.sync());
  BOOST_TEST(contains(failure.get_future().get(), "offset 1 in partition 0"));
  BOOST_TEST(journal.shard(0).term == 0u);
}

BOOST_AUTO_TEST_CASE(invalid_settings_are_reported) {
  const auto get_open_error = [&](KafkaSettings changed) {
    auto custom_options = make_options();
    custom_options.kafka = std::move(changed);
    return get_exception_message([&] { open_kafka_journal(custom_options); });
  };
  const ReservedPort unused_port;
  const std::string unreachable = "127.0.0.1:" + std::to_string(unused_port.number());
  BOOST_TEST(contains(get_open_error({unreachable}), "cannot reach Kafka at " + unreachable));
  BOOST_TEST(contains(get_open_error({settings.brokers, "a b"}), "--topic-prefix"));
  BOOST_TEST(
      contains(get_open_error({settings.brokers, settings.topic_prefix, {{"sasl.usr", "x"}}}), "sasl.usr"));
  BOOST_TEST(
      contains(get_open_error({settings.brokers, settings.topic_prefix, {{"acks", "1"}}}), "sets acks"));
}

BOOST_AUTO_TEST_CASE(events_are_published_as_cloud_events_and_not_again_after_a_restart) {
  const std::string body = make_event_body("sales", 1, schema::EventType::InterruptRequested);
  {
    RunningJournal journal(open());
    write_event(journal, body);
    Record record = wait_for_published("sales", 1).at(0);
    BOOST_TEST(record.key == "T1");
    BOOST_TEST(record.value == body);
    BOOST_TEST(record.headers["ce_specversion"] == "1.0");
    BOOST_TEST(record.headers["ce_id"] == "T1/1");
    BOOST_TEST(record.headers["ce_type"] == "waybill.task.interrupt_requested");
    BOOST_TEST(record.headers["ce_time"] == "1970-01-01T00:00:01.000Z");
    BOOST_TEST(record.headers["ce_source"] == "/" + settings.topic_prefix + "/sales");
  }
  settings.json_values = true;
  RunningJournal journal(open_kafka_journal(make_options("b")));
  write_event(journal, make_event_body("sales", 2));
  Record record = wait_for_published("sales", 2).at(1);
  BOOST_TEST(record.headers["content-type"] == "application/json");
  BOOST_TEST(get_integer(parse_json(record.value), "/seq") == 2);
}

BOOST_AUTO_TEST_CASE(event_rejected_by_the_task_topic_is_not_marked_published) {
  const std::string topic = settings.topic_prefix + ".tasks.sales";
  kafka::Admin(settings).ensure_topic(topic, 1, {{"max.message.bytes", "20"}});
  {
    RunningJournal journal(open());
    write_event(journal, make_event_body("default", 1));
    wait_for_published("default", 1);
    write_event(journal, make_event_body("sales", 1));
  }
  delete_topics(settings.topic_prefix + ".tasks");
  const RunningJournal journal(open());
  BOOST_TEST(wait_for_published("sales", 1).at(0).headers["ce_id"] == "T1/1");
}

BOOST_AUTO_TEST_CASE(new_owner_publishes_pending_events_but_no_fenced_ones) {
  ShardHead head;
  {
    RunningJournal journal(open());
    write_event(journal, make_event_body("default", 1));
    head = journal.shard(0).head;
  }
  for (const std::uint32_t seq : {2, 77}) {
    CommitBuilder builder(0, test_shard_count, seq, head);
    builder.add(FrameKind::event, make_event_body("default", seq));
    write_foreign_commit(builder.seal(1'000, 0));
  }
  RunningJournal journal(open());
  write_event(journal, make_event_body("default", 3));
  std::string ids;
  for (Record& record : wait_for_published("default", 3)) ids += record.headers["ce_id"] + " ";
  BOOST_TEST(ids == "T1/1 T1/2 T1/3 ");
}

BOOST_AUTO_TEST_CASE(migration_to_kafka_does_not_overwrite_another_journal) {
  EmbeddedBackend embedded;
  RunningJournal(embedded.open()).write(1, "one");
  copy_to_kafka(embedded.directory.path(), settings, {});
  RunningJournal(embedded.open()).write(1, "two");
  copy_to_kafka(embedded.directory.path(), settings, {});
  {
    RunningJournal node(open());
    node.wait_for_term(1);
    BOOST_TEST(read_payloads(*node->open_reader(), 1) == "one two");
  }

  EmbeddedBackend other;
  RunningJournal(other.open()).write(1, "other");
  BOOST_TEST(contains(get_exception_message([&] { copy_to_kafka(other.directory.path(), settings, {}); }),
                      "another journal"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
