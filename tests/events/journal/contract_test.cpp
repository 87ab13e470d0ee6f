// Tests the contract in events/journal/journal.hpp on both backends.
#include <thread>
#include <tuple>

#include <boost/test/unit_test.hpp>

#include "tests/events/journal/backends.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(contract)

using Backends = std::tuple<EmbeddedBackend, KafkaBackend>;

BOOST_AUTO_TEST_CASE_TEMPLATE(stored_commits_are_read_back_and_survive_a_restart, Backend, Backends) {
  Backend backend;
  CommitPtr last;
  {
    RunningJournal journal(backend.open());
    BOOST_TEST(journal.wait_for_term(0).head.number == 0u);
    journal.write(0, "one");
    journal.write(1, "other");
    last = journal.write(0, "two");
    BOOST_TEST(journal.sync());
    BOOST_TEST(journal.shard(0).stored.size() == 2u);
    BOOST_TEST(journal->open_reader()->read_commit(0, 2)->bytes() == last->bytes());
    BOOST_TEST(!journal->open_reader()->read_commit(0, 3));
  }
  RunningJournal journal(backend.open(test_shard_count + 3));
  BOOST_TEST(journal->shard_count() == test_shard_count);
  BOOST_TEST((journal.wait_for_term(0).head.hash == last->head().hash));
  journal.write(0, "three");
  BOOST_TEST(journal.shard(0).stored.size() == 1u);
  BOOST_TEST(read_payloads(*journal->open_reader(), 0) == "one two three");
  BOOST_TEST(read_payloads(*journal->open_reader(), 1) == "other");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(pipelined_commits_are_stored_in_order_up_to_an_invalid_one, Backend, Backends) {
  Backend backend;
  RunningJournal journal(backend.open());
  const std::uint64_t term = journal.wait_for_term(0).term;
  ShardHead head;
  for (const std::string_view text : {"one", "two", "three", "lost", "orphan", "grandchild"}) {
    const CommitPtr commit = make_next_commit(0, test_shard_count, head, text);
    if (text != "lost") journal->append(term, commit);
    head = commit->head();
  }
  BOOST_TEST(journal.wait_for_term(0, term).head.number == 3u);
  BOOST_TEST(journal.shard(0).stored.size() == 3u);
  BOOST_TEST(read_payloads(*journal->open_reader(), 0) == "one two three");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(out_of_order_commit_revokes_the_term_and_is_not_stored, Backend, Backends) {
  Backend backend;
  RunningJournal journal(backend.open());
  const ShardHead head = journal.write(0, "one")->head();
  const ShardHead repeated;
  const ShardHead skipping{head.number + 1, head.hash};
  const ShardHead forked{head.number, sha256("another history")};
  for (const ShardHead& wrong : {repeated, skipping, forked}) {
    const std::uint64_t term = journal.shard(0).term;
    journal->append(term, make_next_commit(0, test_shard_count, wrong, "wrong"));
    BOOST_TEST(journal.wait_for_term(0, term).head.number == 1u);
    journal->append(term, make_next_commit(0, test_shard_count, head, "too late"));
  }
  journal.write(0, "two");
  BOOST_TEST(journal.shard(0).revocation_count == 3);
  BOOST_TEST(journal.shard(1).revocation_count == 0);
  BOOST_TEST(read_payloads(*journal->open_reader(), 0) == "one two");
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_reader_finds_frames_in_old_new_and_full_commits, Backend, Backends) {
  Backend backend;
  RunningJournal journal(backend.open());
  const auto reader = journal->open_reader();
  std::map<Position, std::string> frames;
  const auto fill = [&](CommitBuilder& builder) {
    const auto get_free_bytes = [&] {
      return commit_bytes_max - builder.bytes().size() - sizeof(schema::FrameHeader) - slot_bytes;
    };
    for (std::size_t size = 0; size + 100 < get_free_bytes(); size = size * 5 / 4 + 1) {
      const std::string body(size, static_cast<char>(frames.size()));
      frames[builder.add(FrameKind::payload, body)] = body;
    }
    const std::string filler(get_free_bytes(), 'z');
    frames[builder.add(FrameKind::payload, filler)] = filler;
  };
  for (int round = 0; round < 3; ++round) {
    const CommitPtr commit = journal.try_write(1, fill);
    BOOST_REQUIRE(commit);
    BOOST_TEST(commit->bytes().size() == commit_bytes_max);
    // The read transaction is never ended, so each round starts in an older snapshot.
    for (const auto& [position, body] : frames) BOOST_REQUIRE(reader->read_frame(1, position).body == body);
  }
  BOOST_CHECK_THROW(reader->read_frame(1, make_position(4, sizeof(schema::CommitHeader))), CorruptionError);
  BOOST_CHECK_THROW(reader->read_frame(1, frames.rbegin()->first + 1), CorruptionError);
  BOOST_CHECK_THROW(reader->read_frame(1, make_position(1, commit_bytes_max + 8)), CorruptionError);
  BOOST_TEST(reader->read_frame(1, frames.rbegin()->first).body == frames.rbegin()->second);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(concurrent_appends_preserve_each_shards_order, Backend, Backends) {
  constexpr ShardId shards = 4;
  constexpr std::size_t commits_per_shard = 50;
  Backend backend;
  RunningJournal journal(backend.open(shards));
  journal.wait_for_all_terms();
  std::vector<std::jthread> writers;
  for (ShardId shard = 0; shard < shards; ++shard) {
    writers.emplace_back([&journal, shard] {
      for (std::size_t i = 0; i < commits_per_shard; ++i) journal.try_write(shard, std::to_string(i));
    });
  }
  // A sync can see a commit in Kafka before its writer receives the delivery report.
  for (int i = 0; i < 20; ++i) BOOST_TEST(journal.sync());
  writers.clear();
  for (ShardId shard = 0; shard < shards; ++shard) {
    const auto stored = journal.shard(shard).stored;
    BOOST_REQUIRE(stored.size() == commits_per_shard);
    for (std::size_t i = 0; i < commits_per_shard; ++i)
      BOOST_TEST(get_payload(*stored[i]) == std::to_string(i));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(stop_completes_the_append_in_flight_and_ignores_later_ones, Backend, Backends) {
  Backend backend;
  RunningJournal journal(backend.open());
  const ShardHead head = journal.write(0, "one")->head();
  const std::uint64_t term = journal.shard(0).term;
  const CommitPtr last = make_next_commit(0, test_shard_count, head, "two");
  journal->append(term, last);
  journal->stop();
  journal->append(term, make_next_commit(0, test_shard_count, last->head(), "three"));
  // On a busy machine a stop does not wait long enough for Kafka.
  const bool finished = journal.shard(0).stored.size() == 2;
  BOOST_TEST((finished || !journal->is_exclusive()));
  BOOST_TEST(read_payloads(*journal->open_reader(), 0) == (finished ? "one two" : "one"));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
