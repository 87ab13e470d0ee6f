// How shards are copied, moved and deleted between nodes, and how every node follows the accounts.
#include <csignal>
#include <fstream>
#include <sstream>

#include "events/entity/entity.hpp"
#include "events/journal/kafka/kafka_transfer.hpp"
#include "events/journal/kafka/topics.hpp"
#include "events/journal/sqlite/journal_reader.hpp"
#include "events/journal/sqlite/read_only_journal.hpp"
#include "events/support/buffers.hpp"
#include "tests/events/journal/backends.hpp"
#include "tests/events/journal/cluster_node.hpp"
#include "tests/events/journal/kafka_probe.hpp"
#include "tests/support/end_to_end.hpp"

namespace waybill::test {
namespace {

struct StandbyFixture : KafkaBackend {
  KafkaJournalOptions make_node_options(const std::string& name, std::size_t standby_count) {
    auto options = make_options(name);
    options.standby_count = standby_count;
    return options;
  }

  std::filesystem::path get_directory(const std::string& name) const { return directory.path() / name; }

  /// The total size of the node's files whose names begin with `prefix`.
  std::uintmax_t measure_files(const std::string& name, std::string_view prefix) const {
    std::uintmax_t byte_count = 0;
    for (const auto& file : std::filesystem::directory_iterator(get_directory(name))) {
      if (file.path().filename().string().starts_with(prefix)) byte_count += file.file_size();
    }
    return byte_count;
  }

  void write_commit(const CommitPtr& commit, const std::optional<kafka::Rewrite>& rewrite = {}) {
    write_record(settings, kafka::get_journal_topic(settings), commit->shard(),
                 {kafka::RecordKey{commit->number(), rewrite}.to_string(), std::string(commit->bytes())});
    ++end_offsets[commit->shard()];
  }

  CommitPtr append_commit(ShardId shard, const std::function<void(CommitBuilder&)>& fill) {
    CommitBuilder builder(shard, test_shard_count, 99,
                          commits[shard].empty() ? ShardHead{} : commits[shard].back()->head());
    fill(builder);
    write_commit(commits[shard].emplace_back(builder.seal(1'000, 0)));
    return commits[shard].back();
  }

  void append_text(ShardId shard, std::string_view text) {
    append_commit(shard, [&](CommitBuilder& builder) { builder.add(FrameKind::payload, text); });
  }

  void delete_records(ShardId shard, std::int64_t end_offset) const {
    kafka::Admin(settings).delete_records(kafka::get_journal_topic(settings), shard, end_offset);
  }

  void rewrite_partition(ShardId shard) {
    const kafka::Rewrite rewrite{1, end_offsets[shard]};
    for (const CommitPtr& commit : commits[shard]) write_commit(commit, rewrite);
    delete_records(shard, rewrite.start_offset);
  }

  /// Runs the case `node_process/run` of this program, with one standby for each shard.
  ProcessOptions make_process_options(const std::string& name) const {
    return {{std::filesystem::read_symlink("/proc/self/exe"), "--run_test=node_process/run", "--",
             settings.brokers, settings.topic_prefix, get_directory(name)}};
  }

  void create_topics() { open_kafka_journal(make_options("creator")); }

  std::map<ShardId, std::vector<CommitPtr>> commits;
  std::map<ShardId, std::int64_t> end_offsets;
};

std::string make_change_body(const std::string& name, EntityType type = EntityType::user) {
  Entity entity;
  entity.subject = type;
  entity.name = name;
  return pack(make_change(ChangeType::put, entity, 1'000, "test"));
}

std::function<void(CommitBuilder&)> add_user(const std::string& name) {
  return [name](CommitBuilder& builder) {
    builder.add(FrameKind::change, make_change_body(name));
    builder.add(FrameKind::change, make_change_body("private partner", EntityType::partner));
    builder.add(FrameKind::payload, "private payload");
  };
}

/// Waits until each node owns one shard, and returns that of `second`.
ShardId wait_until_split(ClusterNode& first, ClusterNode& second) {
  BOOST_REQUIRE(wait_until([&] {
    return first.get_owned_shards().count() == 1 &&
           (first.get_owned_shards() ^ second.get_owned_shards()) == 0b11;
  }));
  return second.get_owned_shards()[1];
}

}  // namespace

BOOST_AUTO_TEST_SUITE(node_process)

/// A node for other cases to kill. Its arguments are the brokers, the topic prefix and the data directory.
BOOST_AUTO_TEST_CASE(run, *boost::unit_test::disabled()) {
  char** const arguments = boost::unit_test::framework::master_test_suite().argv;
  const std::filesystem::path data_directory = arguments[3];
  const ClusterNode node({{arguments[1], arguments[2]},
                          data_directory,
                          test_shard_count,
                          {data_directory.filename(), "http://process", 1'000}});
  sleep_ms(default_timeout_ms);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(standbys, StandbyFixture)

BOOST_AUTO_TEST_CASE(shard_moves_only_once_its_new_owner_is_ready) {
  ClusterNode a(make_node_options("a", 1));
  for (const ShardId shard : {0, 1}) a->write(shard, "a");
  ClusterNode b(make_node_options("b", 1), /*is_automatic=*/false);
  BOOST_TEST(b.journal().get_initial_shards().none());
  BOOST_REQUIRE(wait_until([&] { return b.get_state().shards == 0b11; }));
  const std::vector<ShardKeepers> catching_up(2, {"a", {}, {"b"}});
  BOOST_TEST(wait_until([&] { return a.get_state().membership.keepers == catching_up; }));
  for (const ShardId shard : {0, 1}) {
    a->write(shard, "more");
    BOOST_TEST(b->sync());
    BOOST_TEST(b->shard(shard).stored.size() == 1u);
    BOOST_TEST(read_payloads(*b.journal().open_reader(), shard) == "a more");
  }
  BOOST_TEST(b.get_owned_shards().none());

  for (const ShardId shard : {0, 1}) b.journal().set_shard_ready(shard);
  const ShardId moved = wait_until_split(a, b);
  b->write(moved, "b");
  BOOST_TEST(a->sync());
  BOOST_TEST(read_payloads(*a.journal().open_reader(), moved) == "a more b");
  std::vector<ShardKeepers> expected(2, {"a", {"b"}});
  expected[moved] = {"b", {"a"}};
  for (ClusterNode* node : {&a, &b})
    BOOST_TEST(wait_until([&] { return node->get_state().membership.keepers == expected; }));

  b.journal().release_shards();
  a->write(moved, "back");
  BOOST_TEST(a->shard(1 - moved).revocation_count == 0);
  BOOST_TEST(b->sync());
  BOOST_TEST(b.get_owned_shards().none());
}

BOOST_AUTO_TEST_CASE(dropped_shard_is_deleted_and_can_be_copied_again) {
  constexpr std::size_t commit_bytes = 500'000, commit_count = 6;
  ClusterNode a(make_node_options("a", 0));
  for (std::size_t index = 0; index < 2 * commit_count; ++index)
    a->write(index % 2, std::string(commit_bytes, 'x'));
  ClusterNode b(make_node_options("b", 0));
  const ShardId moved = wait_until_split(a, b);
  BOOST_TEST(
      wait_until([&] { return measure_files("a", "journal.db") < (commit_count + 1) * commit_bytes; }));
  BOOST_TEST(b.get_state().shards == ShardSet().set(moved));
  b->write(moved, "b");
  BOOST_TEST(!a->sync());
  BOOST_TEST(a->sync(ShardSet().set(1 - moved)));
  BOOST_TEST(a->shard(moved).stored.size() == commit_count);
  BOOST_TEST(contains(get_exception_message([&] { open_read_only_journal(get_directory("a")); }),
                      "lacks shard " + std::to_string(moved) + " of topic"));

  b.journal().release_shards();
  BOOST_TEST(a->write(moved, "a")->number() == commit_count + 2);
  BOOST_TEST(read_complete_shards(get_directory("a")) == 0b11);
}

BOOST_AUTO_TEST_CASE(standby_replaces_a_killed_coordinator_and_no_other_shard_pauses) {
  ClusterNode b(make_node_options("b", 1));
  for (const ShardId shard : {0, 1}) b->write(shard, "b");
  // The first name is the coordinator.
  Process a(make_process_options("a"));
  BOOST_REQUIRE(wait_until([&] { return b.get_owned_shards().count() == 1; }));
  const ShardId unaffected = b.get_owned_shards()[1], orphaned = 1 - unaffected;
  a.signal(SIGKILL);
  const auto killed_at = std::chrono::steady_clock::now();
  BOOST_TEST(b->write(orphaned, "again")->number() == 2u);
  BOOST_TEST_MESSAGE("failover took "
                     << (std::chrono::steady_clock::now() - killed_at) / std::chrono::milliseconds(1)
                     << " ms");
  BOOST_TEST(b->shard(unaffected).revocation_count == 0);
}

BOOST_AUTO_TEST_CASE(node_that_is_killed_during_a_copy_resumes_it_while_the_group_waits_for_its_predecessor) {
  create_topics();
  for (int count = 0; count < 30; ++count) append_text(1, std::string(900'000, 'x'));
  {
    Process a(make_process_options("a"));
    BOOST_REQUIRE(wait_until([&] {
      return exists(get_journal_path(get_directory("a"))) &&
             open_journal_reader(get_directory("a"))->read_head(1).number > 0;
    }));
    a.signal(SIGKILL);
    a.wait();
  }
  const bool is_copy_partial = open_journal_reader(get_directory("a"))->read_head(1).number < 30;
  ClusterNode a(make_node_options("a", 1));
  BOOST_TEST(!(is_copy_partial && a.journal().get_initial_shards()[1]));
  BOOST_TEST((a->wait_for_term(1).head.hash == commits[1].back()->head().hash));
}

BOOST_AUTO_TEST_CASE(copy_or_deletion_that_a_crash_interrupted_is_not_an_initial_shard) {
  create_topics();
  for (const ShardId shard : {0, 1}) append_text(shard, "one");
  mirror_kafka(settings, get_directory("a"), {});
  for (const ShardId shard : {0, 1}) append_text(shard, "two");
  Database(get_journal_path(get_directory("a")), Database::Mode::read_write)
      .execute("INSERT INTO incomplete_shards VALUES (0, 0), (1, 1); DELETE FROM commits WHERE id = " +
               std::to_string(get_commit_row_id(1, 1)));
  ClusterNode a(make_node_options("a", 1));
  BOOST_TEST(a.journal().get_initial_shards().none());
  for (const ShardId shard : {0, 1}) {
    a->write(shard, "three");
    BOOST_TEST(read_payloads(*a.journal().open_reader(), shard) == "one two three");
  }
}

BOOST_AUTO_TEST_CASE(mirror_from_before_standbys_opens_with_every_shard_and_drops_some) {
  create_topics();
  for (const ShardId shard : {0, 1}) append_text(shard, "one");
  for (const char* name : {"a", "b"}) {
    mirror_kafka(settings, get_directory(name), {});
    Database(get_journal_path(get_directory(name)), Database::Mode::read_write)
        .execute("DROP TABLE incomplete_shards");
  }
  ClusterNode a(make_node_options("a", 0)), b(make_node_options("b", 0));
  BOOST_TEST((a.journal().get_initial_shards() & b.journal().get_initial_shards()) == 0b11);
  BOOST_TEST(wait_until([&] {
    const ShardSet shards = read_complete_shards(get_directory("a"));
    return shards.count() == 1 && (shards ^ read_complete_shards(get_directory("b"))) == 0b11;
  }));
}

BOOST_AUTO_TEST_CASE(rewritten_or_trimmed_partition_is_copied_by_a_running_node) {
  create_topics();
  for (const char* text : {"one", "two"}) {
    for (const ShardId shard : {0, 1}) append_text(shard, text);
  }
  rewrite_partition(0);
  append_commit(
      1, [](CommitBuilder& builder) { builder.add(FrameKind::trim, pack(schema::TrimT{.first = 2})); });
  delete_records(1, 1);
  ClusterNode a(make_node_options("a", 1));
  a->write(0, "three");
  BOOST_TEST(read_payloads(*a.journal().open_reader(), 0) == "one two three");
  BOOST_TEST(a->write(1, "four")->number() == 4u);
  BOOST_TEST(a.journal().open_reader()->read_base(1).number == 1u);
}

BOOST_AUTO_TEST_CASE(foreign_record_in_the_assignment_topic_is_skipped) {
  create_topics();
  for (const char* value : {"", "typed into kcat"})
    write_record(settings, kafka::get_assignment_topic(settings), 0, {"", value});
  BOOST_TEST(ClusterNode(make_node_options("a", 1))->write(0, "one")->number() == 1u);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(account_follower, StandbyFixture)

BOOST_AUTO_TEST_CASE(node_without_the_account_shard_gets_every_account_change_and_no_task_data) {
  ClusterNode a(make_node_options("a", 0));
  BOOST_REQUIRE(a->try_write(account_shard, add_user("ann")));
  ClusterNode b(make_node_options("b", 0));
  BOOST_TEST(b.get_state().account_changes == "ann");
  const bool is_b_owner = wait_until_split(a, b) == account_shard;
  ClusterNode &owner = is_b_owner ? b : a, &other = is_b_owner ? a : b;
  BOOST_REQUIRE(wait_until([&] { return !other.get_state().shards[account_shard]; }));
  std::string expected = "ann";
  for (const std::string name : {"bob", "cat", "dan"}) {
    BOOST_REQUIRE(owner->try_write(account_shard, add_user(name)));
    BOOST_TEST(other->sync({}));
    BOOST_TEST(other.get_state().account_changes == (expected += " " + name));
  }
  std::string content;
  for (const char* file : {"accounts.db", "accounts.db-wal"})
    content +=
        (std::ostringstream() << std::ifstream(get_directory(is_b_owner ? "a" : "b") / file).rdbuf()).str();
  BOOST_TEST(contains(content, "dan"));
  BOOST_TEST(!contains(content, "private"));
}

BOOST_AUTO_TEST_CASE(changes_survive_a_restart_a_rewrite_and_a_corrupt_file_and_exclude_fenced_ones) {
  create_topics();
  append_commit(account_shard, add_user("ann"));
  CommitBuilder fenced(account_shard, test_shard_count, 77, {});
  add_user("fenced")(fenced);
  write_commit(fenced.seal(1'000, 0));
  const auto read_changes = [&] {
    return ClusterNode(make_node_options("a", 1)).get_state().account_changes;
  };
  BOOST_TEST(read_changes() == "ann");
  append_commit(account_shard, add_user("bob"));
  rewrite_partition(account_shard);
  append_commit(account_shard, add_user("cat"));
  BOOST_TEST(read_changes() == "ann bob cat");
  std::ofstream(get_directory("a") / "accounts.db") << "not a database";
  BOOST_TEST(read_changes() == "ann bob cat");
}

BOOST_AUTO_TEST_CASE(relocated_changes_replace_the_trimmed_ones_in_their_original_order) {
  create_topics();
  append_commit(account_shard, add_user("removed"));
  BOOST_TEST(ClusterNode(make_node_options("a", 1)).get_state().account_changes == "removed");
  const CommitPtr trimmed = append_commit(account_shard, add_user("ann"));
  append_commit(account_shard, add_user("bob"));
  append_commit(account_shard, [&](CommitBuilder& builder) {
    trimmed->for_each_frame([&](const Frame& frame) {
      if (frame.kind == FrameKind::change)
        builder.add(FrameKind::relocated, get_frame_bytes(frame), frame.position);
    });
    builder.add(FrameKind::trim, pack(schema::TrimT{.first = 3}));
  });
  delete_records(account_shard, 2);
  for (const char* name : {"a", "new"})
    BOOST_TEST(ClusterNode(make_node_options(name, 1)).get_state().account_changes == "ann bob");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
