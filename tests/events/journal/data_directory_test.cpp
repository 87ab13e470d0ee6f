// The data directory: its lock, its size, and the detection of corruption.
#include <unistd.h>

#include "events/journal/sqlite/commit_store.hpp"
#include "events/journal/sqlite/directory_lock.hpp"
#include "events/journal/sqlite/journal_reader.hpp"
#include "tests/events/journal/backends.hpp"
#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_FIXTURE_TEST_SUITE(data_directory, EmbeddedBackend)

namespace fs = std::filesystem;

std::vector<CommitPtr> write_commits(EmbeddedBackend& backend, const std::vector<std::string>& texts) {
  RunningJournal journal(backend.open());
  for (const std::string& text : texts) journal.write(0, text);
  return journal.shard(0).stored;
}

void execute_sql(const TempDirectory& directory, const std::string& sql) {
  Database(get_journal_path(directory.path()), Database::Mode::read_write).execute(sql);
}

BOOST_AUTO_TEST_CASE(second_lock_is_rejected_with_the_holders_process_id) {
  const fs::path data = directory.path() / "new" / "data";
  {
    const DirectoryLock lock(data);
    const std::string message = get_exception_message([&] { DirectoryLock{data}; });
    BOOST_TEST(contains(message, data.string()));
    BOOST_TEST(contains(message, "process " + std::to_string(getpid())));
  }
  BOOST_CHECK_NO_THROW(DirectoryLock{data});
  BOOST_TEST((fs::status(data).permissions() == fs::perms::owner_all));
  BOOST_TEST(contains(get_exception_message([&] { DirectoryLock{directory.write("file", "")}; }),
                      "as the data directory"));
}

BOOST_AUTO_TEST_CASE(only_the_owner_can_read_the_journal) {
  RunningJournal journal(open());
  journal.write(0, "private");
  for (const auto& file : fs::directory_iterator(directory.path())) {
    BOOST_TEST((file.status().permissions() == (fs::perms::owner_read | fs::perms::owner_write)),
               file.path());
  }
}

BOOST_AUTO_TEST_CASE(journal_is_readable_without_a_server) {
  BOOST_TEST(
      contains(get_exception_message([&] { open_journal_reader(directory.path()); }), "holds no journal"));
  write_commits(*this, {"one", "two"});
  BOOST_TEST(read_payloads(*open_journal_reader(directory.path()), 0) == "one two");
  BOOST_TEST(read_journal_identity(directory.path()).shard_count == test_shard_count);
}

BOOST_AUTO_TEST_CASE(wal_stays_bounded_with_a_concurrent_reader) {
  RunningJournal journal(open());
  const auto reader = journal->open_reader();
  for (int i = 0; i < 100; ++i) {
    const CommitPtr commit = journal.write(0, std::string(900'000, 'x'));
    reader->read_frame(0, make_position(commit->number(), sizeof(schema::CommitHeader)));
    reader->end_read_transaction();
  }
  BOOST_TEST(fs::file_size(directory.path() / "journal.db-wal") < 60'000'000u);
}

BOOST_AUTO_TEST_CASE(topic_mismatch_between_file_and_store_is_rejected) {
  write_commits(*this, {"one"});
  BOOST_TEST(contains(get_exception_message([&] { CommitStore(directory.path(), 2, "a.journal"); }),
                      "waybill migrate"));
  const fs::path mirror = directory.path() / "mirror";
  BOOST_TEST(CommitStore(mirror, 2, "a.journal").identity().topic == "a.journal");
  BOOST_TEST(contains(get_exception_message([&] { open_embedded_journal(mirror, 2); }), "add --kafka"));
  BOOST_TEST(contains(get_exception_message([&] { CommitStore(mirror, 2, "b.journal"); }), "--topic-prefix"));
}

BOOST_AUTO_TEST_CASE(newer_file_format_is_rejected) {
  write_commits(*this, {"one"});
  execute_sql(directory, "UPDATE meta SET format = format + 1");
  BOOST_TEST(contains(get_exception_message([&] { open(); }), "upgrade it"));
}

BOOST_AUTO_TEST_CASE(newer_commit_format_is_rejected) {
  std::string bytes(write_commits(*this, {"one"})[0]->bytes());
  ++bytes[2 * sizeof(Sha256)];
  bytes.replace(0, sizeof(Sha256), as_bytes(sha256(bytes.substr(sizeof(Sha256)))));
  Database(get_journal_path(directory.path()), Database::Mode::read_write)
      .prepare("UPDATE commits SET bytes = ?")
      .run(Bytes{bytes});
  BOOST_TEST(contains(get_exception_message([&] { open(); }), "upgrade it"));
}

BOOST_AUTO_TEST_CASE(flipped_bit_in_a_commit_is_reported) {
  write_commits(*this, {"one", "the second commit", "three"});
  std::string file = read_file(get_journal_path(directory.path()));
  file[file.find("second")] ^= 1;
  directory.write("journal.db", file);
  const auto reader = open_journal_reader(directory.path());
  BOOST_TEST(
      contains(get_exception_message([&] { reader->read_commit(0, 2); }), "commit 2 of shard 0 is corrupt"));
  BOOST_TEST(contains(
      get_exception_message([&] { reader->read_frame(0, make_position(2, sizeof(schema::CommitHeader))); }),
      "commit 2 of shard 0 is corrupt"));
  BOOST_TEST(get_payload(*reader->read_commit(0, 3)) == "three");
}

BOOST_AUTO_TEST_CASE(missing_or_misplaced_commit_is_reported) {
  write_commits(*this, {"one", "two", "three"});
  execute_sql(directory, "DELETE FROM commits WHERE id = 1; UPDATE commits SET id = 1 WHERE id = 2");
  const auto reader = open_journal_reader(directory.path());
  BOOST_TEST(contains(get_exception_message([&] { reader->read_commit(0, 1); }),
                      "the row of commit 1 of shard 0 holds a different commit"));
  BOOST_TEST(
      contains(get_exception_message([&] { reader->read_commit(0, 2); }), "commit 2 of shard 0 is missing"));
}

/// Whether the journal holds exactly these commits. False if corruption is detected; any other result
/// fails.
bool can_read_all(const TempDirectory& directory, const std::vector<CommitPtr>& commits) try {
  const auto journal = open_embedded_journal(directory.path(), test_shard_count);
  const auto reader = journal->open_reader();
  for (const CommitPtr& commit : commits) {
    const CommitPtr found = reader->read_commit(0, commit->number());
    BOOST_REQUIRE((found && found->bytes() == commit->bytes()));
  }
  return true;
} catch (const std::runtime_error&) {
  return false;
}

BOOST_AUTO_TEST_CASE(truncation_is_detected_at_any_offset) {
  const auto commits = write_commits(*this, {"one", std::string(60'000, 'x'), std::string(40'000, 'y')});
  const std::string file = read_file(get_journal_path(directory.path()));
  BOOST_REQUIRE(can_read_all(directory, commits));
  for (std::size_t size = 0; size < file.size(); size += 4096) {
    const TempDirectory truncated;
    truncated.write("journal.db", file.substr(0, size));
    BOOST_TEST(!can_read_all(truncated, commits), "cut at " << size);
  }
}

BOOST_AUTO_TEST_CASE(no_flipped_bit_in_the_files_structure_is_misread) {
  const auto commits = write_commits(*this, {"one", std::string(40'000, 'x'), "three", "four"});
  const std::string file = read_file(get_journal_path(directory.path()));
  constexpr std::size_t page = 16384;
  int found = 0;
  // Pages begin with their type, their count of rows and their links.
  for (std::size_t start = 0; start < file.size(); start += page) {
    for (std::size_t bit = 0; bit < 16 * 8; ++bit) {
      if (bit % 8 > 2) continue;
      std::string corrupted = file;
      corrupted[start + bit / 8] ^= static_cast<char>(1 << bit % 8);
      const TempDirectory copy;
      copy.write("journal.db", corrupted);
      BOOST_TEST_CONTEXT("bit " << bit << " of the page at " << start) {
        found += !can_read_all(copy, commits);
      }
    }
  }
  BOOST_TEST(found > 0);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
