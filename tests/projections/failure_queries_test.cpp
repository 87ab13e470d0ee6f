// Compares searches by failure message and by end time with a scan of every task.
#include <random>
#include <ranges>

#include <fmt/format.h>
#include <boost/test/unit_test.hpp>

#include "projections/state_store/count_aggregates.hpp"
#include "tests/projections/view_scenario.hpp"
#include "tools/server/audit/verify.hpp"

namespace waybill::test {

struct FailureScenario : ViewScenario {
  TaskId create_in_region(const std::string& region) {
    const TaskId id = create("report", [&](schema::EventT& event) {
      event.spec->attributes.push_back(
          std::make_unique<schema::AttributeT>(schema::AttributeT{.name = "region", .value = region}));
    });
    regions[id] = region;
    return id;
  }

  void fail_task(TaskId id, Status status) {
    const std::string padding(random() % 50 == 0 ? 3'000 : 0, 'x');
    messages[id] =
        random() % 3 ? fmt::format("order {} not found{}", random() % 100'000, padding) : "disk full";
    add(id, EventType::Failed, status, [&](schema::EventT& event) { event.message = messages[id]; });
  }

  void check_filter(const TaskFilter& filter) {
    std::vector<TaskId> expected;
    for (const auto& [id, task] : states | std::views::reverse) {
      if ((filter.statuses.empty() || filter.statuses[0] == task.status) &&
          (filter.attributes.empty() || filter.attributes[0].second == regions[id]) &&
          (!filter.message || (messages.contains(id) && messages[id].contains(*filter.message))) &&
          (!filter.ended_after || (is_final(task.status) && task.updated_at >= *filter.ended_after)) &&
          (!filter.ended_before || (is_final(task.status) && task.updated_at < *filter.ended_before)))
        expected.push_back(id);
    }
    BOOST_TEST((list(filter, 1 + expected.size() / 3) == expected));
    const StatusCounts counts = count(filter);
    BOOST_TEST(counts[Status::DONE] + counts[Status::FAILED] + counts[Status::PENDING] ==
               std::ssize(expected));
    std::ranges::reverse(expected);
    BOOST_TEST(
        (read([&](ViewReader& reader) { return reader.list_ids_after(filter, 0, SIZE_MAX); }) == expected));
  }

  void verify_views() {
    catch_up();
    const TempDirectory replay_directory;
    audit::StoredViews stored = audit::open_stored_views(directory.path());
    audit::JournalScanner scanner(directory.path(), [](auto, auto) {});
    audit::verify(scanner, stored, {}, replay_directory.path());
  }

  std::mt19937 random{22};
  std::map<TaskId, std::string> regions, messages;
};

BOOST_FIXTURE_TEST_SUITE(failure_queries, FailureScenario)

BOOST_AUTO_TEST_CASE(message_search_equals_a_scan_while_blocks_split_and_shrink) {
  std::vector<TaskId> ids;
  for (int index = 0; index < 3'000; ++index) ids.push_back(create_in_region(index % 7 ? "north" : "south"));
  for (int round = 0; round < 4; ++round) {
    std::ranges::shuffle(ids, random);
    for (const auto [index, id] : ids | std::views::take(1'500) | std::views::enumerate) {
      ++now;
      if (index % 100 == 0) catch_up();
      index % 5 ? fail_task(id, index % 2 ? Status::FAILED : Status::PENDING)
                : add(id, EventType::Succeeded, Status::DONE);
    }
    remove({ids.begin(), ids.begin() + 300});
    ids.erase(ids.begin(), ids.begin() + 300);
    for (const char* text : {"disk full", "not found", "7", "123", "4711", "r 99", "dx", "absent"}) {
      check_filter({.message = text});
      check_filter({.statuses = {Status::FAILED}, .attributes = {{"region", "south"}}, .message = text});
      check_filter({.attributes = {{"region", "north"}}, .message = text, .ended_after = now - 700});
    }
  }
  verify_views();
}

BOOST_AUTO_TEST_CASE(end_time_search_equals_a_scan_across_slices) {
  constexpr std::int64_t task_count = 4 * CountAggregateWriter::tasks_per_slice;
  const Timestamp start_time = now;
  std::vector<TaskId> late_ids;
  for (std::int64_t index = 0; index < task_count; ++index, ++now) {
    const TaskId id = create_in_region(index % 9 ? "north" : "south");
    if (index % 1'000 == 0 && index < CountAggregateWriter::tasks_per_slice) {
      late_ids.push_back(id);
    } else {
      index % 20 ? add(id, EventType::Succeeded, Status::DONE) : fail_task(id, Status::FAILED);
    }
  }
  catch_up();
  // The bounds of the first slice must survive a restart, and then grow.
  close();
  open();
  for (const TaskId id : late_ids | std::views::drop(1)) add(id, EventType::Succeeded, Status::DONE);
  for (const auto& [from, until] :
       {std::pair{now, now + 1}, {start_time + 10'000, now - 20'000}, {start_time - 9, start_time}}) {
    check_filter({.ended_after = from, .ended_before = until});
    check_filter({.statuses = {Status::FAILED}, .ended_after = from, .ended_before = until});
    check_filter({.attributes = {{"region", "south"}}, .ended_after = from, .ended_before = until});
  }
  verify_views();
}

BOOST_AUTO_TEST_CASE(verify_detects_a_missing_or_corrupt_block) {
  fail_task(create_in_region("north"), Status::FAILED);
  verify_views();
  for (const char* damage : {"UPDATE failure_blocks SET text = 'other'", "DELETE FROM failure_signatures"}) {
    Database(views_file(), Database::Mode::read_write).execute(damage);
    BOOST_CHECK_THROW(verify_views(), std::exception);
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
