#include <sys/resource.h>

#include <csignal>
#include <fstream>

#include <boost/test/unit_test.hpp>

#include "events/journal/sqlite/commit_store.hpp"
#include "tests/projections/view_scenario.hpp"
#include "tools/server/http/status.hpp"

namespace waybill::test {

struct FilledViews : ViewScenario {
  FilledViews() {
    for (int index = 0; index < 300; ++index, ++now) {
      const TaskId id =
          create("report", [&](auto& event) { event.domain = index % 2 ? "sales" : "default"; });
      if (index % 3) finish(id);
      if (index % 50 == 0) catch_up();
    }
    catch_up();
  }

  void check_every_task() {
    BOOST_TEST(list({}).size() == states.size());
    for (const auto& [id, state] : states) BOOST_TEST((state_store->find_task(id) == state));
    state_store->end_read_transaction();
    BOOST_TEST(count()[Status::DONE] == 200);
  }

  /// Leaves only views that lack the journal's last commit.
  void close_with_stale_views(const std::filesystem::path& file) {
    const auto copy = directory.path() / "older";
    close();
    std::filesystem::copy_file(views_file(), copy);
    open();
    create("later");
    catch_up();
    close();
    std::filesystem::remove(views_file());
    std::filesystem::rename(copy, file);
  }

  void execute_on_views(const std::string& sql) {
    Database(views_file(), Database::Mode::read_write).execute(sql);
  }
};

/// For its lifetime, no file of this process can be written past its first byte.
struct FullDisk {
  FullDisk() {
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit none{1, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &none);
  }
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &before);
    std::signal(SIGXFSZ, handler);
  }

  rlimit before{};
  void (*handler)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

BOOST_FIXTURE_TEST_SUITE(recovery, FilledViews)

BOOST_AUTO_TEST_CASE(views_that_cannot_be_used_are_rebuilt_at_the_start) {
  const std::map<std::string, std::function<void()>> faults = {
      {"deleted", [&] { std::filesystem::remove(views_file()); }},
      {"a rebuild left rubbish",
       [&] {
         std::filesystem::remove(views_file());
         std::ofstream(directory.path() / "views.new") << std::string(9'000, 'x');
       }},
      {"emptied", [&] { std::filesystem::resize_file(views_file(), 0); }},
      {"cut", [&] { std::filesystem::resize_file(views_file(), 20'000); }},
      {"no database", [&] { std::ofstream(views_file()) << std::string(9'000, 'x'); }},
      {"another version", [&] { execute_on_views("DELETE FROM tasks; PRAGMA user_version = 999"); }},
      {"another journal", [&] { execute_on_views("DELETE FROM tasks; UPDATE shards SET hash = x'00'"); }},
      {"another shard", [&] { execute_on_views("DELETE FROM tasks; UPDATE shards SET shard = 1"); }},
      {"ahead", [&] { execute_on_views("DELETE FROM tasks; UPDATE shards SET number = number + 5"); }}};
  for (const auto& [name, inject_fault] : faults) {
    BOOST_TEST_CONTEXT(name) {
      close();
      inject_fault();
      open();
      check_every_task();
    }
  }
}

BOOST_AUTO_TEST_CASE(long_backlog_gives_the_same_rows_live_and_in_a_replay) {
  std::vector<TaskId> ids;
  while (ids.size() < 9'000) ids.push_back(create("backlog"));
  catch_up();
  // A few tasks are skipped, and a few that finished long ago are restarted.
  for (std::size_t index = 0; index < ids.size(); ++index) {
    if (index % 97 != 0) finish(ids[index], index % 5 ? Status::DONE : Status::FAILED);
    if (index >= 6'000 && index % 5 == 0 && (index - 6'000) % 97 != 0)
      add(ids[index - 6'000], EventType::Restarted, Status::PENDING);
    if (index % 200 == 0) commit();
  }
  catch_up();
  for (const bool replayed : {false, true}) {
    if (replayed) {
      close();
      std::filesystem::remove(views_file());
      open();
    }
    const auto is_wrong = [&](const auto& entry) {
      return state_store->find_task(entry.first) != entry.second;
    };
    BOOST_TEST(std::ranges::count_if(states, is_wrong) == 0);
    state_store->end_read_transaction();
    const auto is_done = [](const auto& entry) { return entry.second.status == Status::DONE; };
    BOOST_TEST(count()[Status::DONE] == std::ranges::count_if(states, is_done));
    BOOST_TEST(list({}).size() == states.size());
  }
}

BOOST_AUTO_TEST_CASE(interrupted_rebuild_resumes) {
  const auto temporary_path = directory.path() / "views.new";
  close_with_stale_views(temporary_path);
  Database(temporary_path, Database::Mode::read_write)
      .execute("PRAGMA journal_mode = DELETE; CREATE TABLE mark(x)");
  open();
  check_every_task();
  BOOST_CHECK_NO_THROW(execute_on_views("DROP TABLE mark"));
  BOOST_TEST(!std::filesystem::exists(temporary_path));
}

BOOST_AUTO_TEST_CASE(views_that_are_behind_catch_up_at_the_start) {
  close_with_stale_views(views_file());
  open();
  check_every_task();
}

BOOST_AUTO_TEST_CASE(read_of_a_corrupt_row_is_rejected_and_a_retry_succeeds) {
  execute_on_views("UPDATE tasks SET state = zeroblob(116) WHERE id = (SELECT max(id) FROM tasks)");
  BOOST_CHECK_EXCEPTION(list({}), RequestError,
                        [](const RequestError& error) { return http::get_status(error.kind) == 503; });
  check_every_task();
}

BOOST_AUTO_TEST_CASE(lookup_of_a_corrupt_row_throws_and_succeeds_after_the_rebuild) {
  std::vector<TaskId> expected, visited;
  state_store->for_each_unfinished([&](auto&, auto& task) { expected.push_back(task.id); });
  state_store->end_read_transaction();
  execute_on_views("UPDATE tasks SET state = x'00' WHERE id = " + std::to_string(expected.at(20)));
  BOOST_CHECK_THROW(state_store->for_each_unfinished([](auto&, auto&) {}), CorruptViewsError);
  catch_up();
  BOOST_TEST(!views->is_rebuilding(shard));
  state_store->for_each_unfinished([&](auto&, auto& task) { visited.push_back(task.id); });
  BOOST_TEST(visited == expected);
}

BOOST_AUTO_TEST_CASE(corrupt_journal_is_reported) {
  close();
  std::filesystem::remove(views_file());
  Database(get_journal_path(directory.path()), Database::Mode::read_write)
      .execute("UPDATE commits SET bytes = bytes || x'00' WHERE id = " +
               std::to_string(get_commit_row_id(shard, 2)));
  BOOST_CHECK_EXCEPTION(open(), CorruptionError, [&](const auto& error) {
    return std::string(error.what()).find("commit 2 of shard " + std::to_string(shard)) != std::string::npos;
  });
}

BOOST_AUTO_TEST_CASE(reads_are_fresh_while_the_disk_is_full_and_are_written_afterwards) {
  const TaskId id = create("later");
  commit();
  std::vector<TaskId> listed;
  {
    const FullDisk full;
    listed = list({.service = "later"});
  }
  BOOST_TEST(listed == std::vector{id});
  catch_up();
  check_every_task();
  BOOST_TEST(views->get_lag_bytes(shard) == 0);
}

BOOST_AUTO_TEST_CASE(recent_read_lags_only_behind_a_large_backlog) {
  const auto is_visible_to_recent_read = [&](TaskId id) {
    commit();
    const auto found = std::make_shared<std::promise<bool>>();
    views->read(
        shard, [found, id](ViewReader& reader) { found->set_value(reader.find_task(id).has_value()); },
        [](const RequestError&) {}, Freshness::recent);
    return found->get_future().get();
  };
  const TaskId small = create("report");
  BOOST_TEST(is_visible_to_recent_read(small));

  std::promise<void> release;
  views->add_observer([released = release.get_future().share()](auto&, auto&, auto&) { released.wait(); });
  const TaskId large = create("large");
  add_frame(get_task_shard(large), FrameKind::payload, std::string(chunk_bytes, 'x'));
  BOOST_TEST((is_visible_to_recent_read(small) && !is_visible_to_recent_read(large)));
  release.set_value();
  BOOST_TEST(list({.service = "large"}) == std::vector{large});
}

BOOST_AUTO_TEST_CASE(commits_dropped_from_a_long_queue_are_read_back_and_observed_once) {
  std::promise<void> release;
  std::atomic<int> observed = 0;
  views->add_observer([&, released = release.get_future().share()](auto&, auto&, auto&) {
    ++observed;
    released.wait();
  });
  const std::string payload(chunk_bytes, 'x');
  for (int index = 0; index < 160; ++index) {
    add_frame(get_task_shard(create("large")), FrameKind::payload, payload);
  }
  commit();
  BOOST_TEST(views->get_lag_bytes(shard) > 160 * chunk_bytes);
  release.set_value();
  check_every_task();
  BOOST_TEST(observed == 160);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
