// The embedded journal on a disk that fails, fills up or loses power.
#include <atomic>

#include <spdlog/spdlog.h>
#include <sqlite3.h>

#include "events/journal/sqlite/journal_reader.hpp"
#include "tests/events/journal/backends.hpp"
#include "tests/events/journal/faulty_disk.hpp"
#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(disk_faults)

using DiskFiles = std::map<std::string, std::string>;

/// Small and large commits in two shards, with a checkpoint and a restart among them.
struct Workload : EmbeddedBackend {
  Workload() {
    spdlog::set_level(spdlog::level::off);
    open();
  }
  ~Workload() { spdlog::set_level(spdlog::level::info); }

  void run() {
    for (int start = 0; start < 2; ++start) {
      RunningJournal journal(open());
      for (const std::size_t size : {10, 40'000, 300, 9'000}) {
        const ShardId shard = size == 300;
        CommitPtr commit;
        while (!(commit = journal.try_write(shard, std::string(size, static_cast<char>('a' + start)))))
          ++rejection_count;
        acknowledge(commit);
        if (size == 40'000 && start == 0) checkpoint();
      }
    }
  }

  void checkpoint() {
    Database database(get_journal_path(directory.path()), Database::Mode::read_write);
    get_exception_message([&] { database.execute("PRAGMA wal_checkpoint(PASSIVE)"); });
  }

  void acknowledge(const CommitPtr& commit) {
    const std::lock_guard lock(mutex);
    commits.push_back(commit);
  }

  std::vector<CommitPtr> acknowledged() {
    const std::lock_guard lock(mutex);
    return commits;
  }

  std::mutex mutex;
  std::vector<CommitPtr> commits;
  int rejection_count = 0;
};

/// A server starts on the files, finds unbroken chains with every acknowledged commit, and can write.
void check_recovery(const DiskFiles& files, const std::vector<CommitPtr>& acknowledged) {
  EmbeddedBackend restarted;
  for (const auto& [name, bytes] : files) restarted.directory.write(name, bytes);
  RunningJournal journal(restarted.open());
  const auto reader = journal->open_reader();
  for (const CommitPtr& commit : acknowledged) {
    const CommitPtr found = reader->read_commit(commit->shard(), commit->number());
    BOOST_REQUIRE((found && found->bytes() == commit->bytes()));
  }
  journal.write(0, "after");
  for (ShardId shard = 0; shard < test_shard_count; ++shard) {
    ShardHead head;
    while (const CommitPtr commit = reader->read_commit(shard, head.number + 1)) {
      BOOST_REQUIRE(commit->follows(head));
      head = commit->head();
    }
  }
}

BOOST_FIXTURE_TEST_CASE(power_loss_at_any_write_or_sync_loses_nothing_acknowledged, Workload) {
  std::mt19937 random(1);
  std::vector<std::pair<DiskFiles, std::vector<CommitPtr>>> snapshots;
  FaultyDisk disk(directory.path(), [&](int, bool is_sync) {
    for (int i = 0; i < (is_sync ? 4 : 1); ++i)
      snapshots.emplace_back(disk.simulate_power_loss(random), acknowledged());
    return 0;
  });
  run();
  snapshots.emplace_back(disk.simulate_power_loss(random), acknowledged());
  BOOST_TEST(snapshots.size() > 100u);
  for (std::size_t i = 0; i < snapshots.size(); ++i) {
    BOOST_TEST_CONTEXT("power loss " << i) { check_recovery(snapshots[i].first, snapshots[i].second); }
  }
}

BOOST_AUTO_TEST_CASE(an_error_at_any_write_or_sync_loses_nothing_acknowledged) {
  std::mt19937 random(2);
  int rejection_count = 0;
  std::atomic<bool> was_reached = true;
  for (int failing_operation = 1; was_reached.exchange(false); ++failing_operation) {
    Workload workload;
    FaultyDisk disk(workload.directory.path(), [&](int operation, bool is_sync) {
      if (operation != failing_operation) return 0;
      was_reached = true;
      return is_sync ? SQLITE_IOERR_FSYNC : SQLITE_IOERR_WRITE;
    });
    BOOST_TEST_CONTEXT("an error at operation " << failing_operation) {
      workload.run();
      check_recovery(disk.simulate_power_loss(random), workload.acknowledged());
    }
    rejection_count += workload.rejection_count;
  }
  BOOST_TEST(rejection_count > 30);
}

BOOST_FIXTURE_TEST_CASE(full_disk_rejects_writes_serves_reads_and_recovers, Workload) {
  std::atomic<bool> is_full = false;
  std::atomic<int> failure_count = 0;
  const FaultyDisk disk(directory.path(), [&](int, bool is_sync) {
    return is_full && !is_sync && ++failure_count ? SQLITE_FULL : 0;
  });
  RunningJournal journal(open());
  journal.write(0, "before");
  is_full = true;
  BOOST_TEST(!journal.try_write(0, "refused"));
  BOOST_TEST(contains(journal.shard(0).reason, "disk is full"));
  BOOST_REQUIRE(wait_until([&] { return failure_count > 3; }));
  BOOST_TEST(journal.shard(0).term == 0u);
  BOOST_TEST(journal.sync());
  BOOST_TEST(read_payloads(*journal->open_reader(), 0) == "before");
  is_full = false;
  journal.write(0, "after");
  BOOST_TEST(read_payloads(*journal->open_reader(), 0) == "before after");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
