#include <fstream>

#include <fmt/format.h>
#include <boost/test/unit_test.hpp>

#include "events/journal/sqlite/journal_file.hpp"
#include "projections/time_series/series_queries.hpp"
#include "tests/projections/view_scenario.hpp"
#include "tests/support/wait.hpp"
#include "tools/server/audit/verify.hpp"

namespace waybill::test {

/// Reopens views whose time series have another version and another table layout. An old commit is corrupt,
/// so no replay can finish until the test repairs it.
struct OutdatedTimeSeries : ViewScenario {
  OutdatedTimeSeries() {
    for (int index = 0; index < 3; ++index) add_finished_task();
    close();
    Database(views_file(), Database::Mode::read_write)
        .execute("UPDATE time_series_version SET version = 999; DROP TABLE series; CREATE TABLE series(x)");
    update_second_commit("CAST(bytes || x'00' AS BLOB)");
    open();
  }

  TaskId add_finished_task() {
    now += 20'000;
    const TaskId id = create("report");
    finish(id);
    catch_up();
    return id;
  }

  void update_second_commit(std::string_view expression) {
    Database(get_journal_path(directory.path()), Database::Mode::read_write)
        .execute(fmt::format("UPDATE commits SET bytes = {} WHERE id = {}", expression,
                             get_commit_row_id(shard, 2)));
  }

  void repair_journal() { update_second_commit("substr(bytes, 1, length(bytes) - 1)"); }

  /// Returns nullopt if the query is rejected because of the rebuild.
  std::optional<std::int64_t> count_charted_tasks() try {
    return read([](ViewReader& reader) {
      std::int64_t done_count = 0;
      for_each_activity(reader.file(), {}, 0, series_step_ms, false,
                        [&](auto&, auto, const Activity& activity) { done_count += activity.done; });
      return done_count;
    });
  } catch (const RequestError& error) {
    BOOST_REQUIRE((error.kind == ErrorKind::unavailable && error.code == "rebuilding"));
    return std::nullopt;
  }

  /// The first answer must be complete, and every table must equal a replay of the journal.
  void check_rebuilt_views(std::int64_t expected_count) {
    std::optional<std::int64_t> charted_count;
    BOOST_REQUIRE(wait_until([&] { return (charted_count = count_charted_tasks()).has_value(); }));
    BOOST_TEST(*charted_count == expected_count);

    const TaskId id = add_finished_task();
    BOOST_TEST((state_store->find_task(id) == states[id]));
    state_store->end_read_transaction();
    BOOST_TEST(count_charted_tasks().value() == expected_count + 1);
    BOOST_TEST(!std::filesystem::exists(temporary_path));
    verify_views();
  }

  void verify_views() {
    const TempDirectory replay_directory;
    audit::StoredViews stored = audit::open_stored_views(directory.path());
    audit::JournalScanner scanner(directory.path(), [](auto, auto) {});
    BOOST_CHECK_NO_THROW(audit::verify(scanner, stored, {}, replay_directory.path()));
  }

  const std::filesystem::path temporary_path = directory.path() / "views.new";
};

BOOST_FIXTURE_TEST_SUITE(time_series_rebuild, OutdatedTimeSeries)

BOOST_AUTO_TEST_CASE(state_store_serves_and_charts_are_rejected_until_the_rebuild_ends) {
  std::atomic<int> observed_count = 0;
  views->add_observer([&](auto&, auto&, auto&) { ++observed_count; });
  const TaskId id = add_finished_task();
  BOOST_TEST(!views->is_rebuilding(shard));
  BOOST_TEST((state_store->find_task(id) == states[id]));
  state_store->end_read_transaction();
  BOOST_TEST(list({}).size() == 4);
  BOOST_TEST(!count_charted_tasks().has_value());

  repair_journal();
  check_rebuilt_views(4);
  close();
  // Each of the two new tasks has three events.
  BOOST_TEST(observed_count == 6);
}

BOOST_AUTO_TEST_CASE(writes_during_the_file_switch_are_neither_lost_nor_repeated) {
  repair_journal();
  BOOST_REQUIRE(wait_until([&] {
    finish(create("report"));
    BOOST_TEST(list({}).size() == states.size());
    return count_charted_tasks().has_value();
  }));
  check_rebuilt_views(std::ssize(states));
}

BOOST_AUTO_TEST_CASE(interrupted_rebuild_starts_again_after_a_restart) {
  add_finished_task();
  close();
  // A server of version 999 must not trust its time series now that they lack a task.
  BOOST_TEST(Database(views_file(), Database::Mode::read_only)
                 .query_integer("SELECT count(*) FROM time_series_version") == 0);
  std::ofstream(temporary_path) << std::string(9'000, 'x');
  open();
  BOOST_TEST(!count_charted_tasks().has_value());
  repair_journal();
  check_rebuilt_views(4);
}

BOOST_AUTO_TEST_CASE(cleanup_during_the_rebuild_gives_the_series_of_the_remaining_tasks) {
  add_finished_task();
  remove({add_finished_task()});
  catch_up();
  // The views reported the Redaction, so the journal applies it.
  const auto reader = journal->open_reader();
  BOOST_TEST(
      wait_until([&] { return !reader->find_pending_redaction(shard, views->get_applied_commit(shard)); }));
  repair_journal();
  check_rebuilt_views(4);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
