// Compares the label index with a set, over seeded random additions and removals.
#include <map>
#include <random>
#include <ranges>
#include <set>

#include <boost/test/unit_test.hpp>

#include "projections/runtime/view_writer.hpp"
#include "projections/state_store/label_cursor.hpp"
#include "projections/state_store/label_filters.hpp"
#include "projections/state_store/label_writer.hpp"
#include "tests/projections/view_scenario.hpp"

namespace waybill::test {
namespace {

struct LabelIndexModel {
  static ViewFile create_file(const std::filesystem::path& path) {
    create_views_file(path, "");
    return {path, Database::Mode::read_write};
  }

  std::vector<TaskId> list_expected(LabelHash label, IdRange range, bool is_descending) {
    std::vector<TaskId> ids(tasks_by_label[label].lower_bound(range.first),
                            tasks_by_label[label].lower_bound(range.end));
    if (is_descending) std::ranges::reverse(ids);
    return ids;
  }

  void check_label(LabelHash label, IdRange range, bool is_descending) {
    std::vector<TaskId> actual;
    for (LabelCursor cursor(file, label, range, is_descending); const TaskId id = cursor.next();)
      actual.push_back(id);
    BOOST_TEST(actual == list_expected(label, range, is_descending));

    LabelCursor cursor(file, label, range, is_descending);
    for (TaskId offset = 0; offset < range.end - range.first; offset += 1 + random() % 500) {
      const TaskId id = is_descending ? range.end - 1 - offset : range.first + offset;
      BOOST_TEST(cursor.contains(id) == tasks_by_label[label].contains(id));
    }
  }

  TempDirectory directory;
  ViewFile file = create_file(directory.path() / "views.db");
  LabelWriter writer{file};
  std::map<LabelHash, std::set<TaskId>> tasks_by_label;
  std::mt19937_64 random{23};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(label_index, LabelIndexModel)

BOOST_AUTO_TEST_CASE(cursors_and_filters_agree_with_a_set_while_runs_merge_and_shrink) {
  const auto get_key = [](TaskId id) { return make_key_label(std::to_string(id)); };
  const auto get_attribute = [](TaskId id) { return make_attribute_label("color", std::to_string(id % 3)); };
  // As in a file of two shards, the ranges of the runs overlap.
  std::array<TaskId, 2> next_ids{2, 3};
  const auto pick_id = [&] { return 1 + random() % std::ranges::max(next_ids); };
  LabelFilters filters;
  for (int round = 0; round < 40; ++round) {
    Transaction transaction(file.database());
    TaskId& next_id = next_ids[random() % 2];
    for (std::uint64_t count = random() % (round % 8 ? 50 : 3'000); count > 0; --count, next_id += 2) {
      for (const LabelHash label : {get_key(next_id), get_attribute(next_id)}) {
        writer.add_label(label, next_id);
        tasks_by_label[label].insert(next_id);
      }
    }
    for (TaskId id = pick_id(), end = id + random() % 600; id < end; ++id) {
      for (const LabelHash label : {get_key(id), get_attribute(id)}) {
        if (tasks_by_label[label].erase(id)) writer.remove_label(label, id);
      }
    }
    writer.write();
    filters.invalidate_runs();

    for (const bool is_descending : {false, true}) {
      const TaskId first = pick_id();
      check_label(get_attribute(pick_id()), {first, first + pick_id()}, is_descending);
      for (int sample = 0; sample < 20; ++sample) {
        const LabelHash key = get_key(pick_id());
        LabelCursor cursor(file, filters.list_candidate_runs(file, key), key, {0, task_id_end},
                           is_descending);
        BOOST_TEST(cursor.next() == (tasks_by_label[key].empty() ? 0 : *tasks_by_label[key].begin()));
      }
    }
    transaction.commit();
  }

  BOOST_TEST(list_label_runs(file).size() < 12u);
  const auto has_candidates = [&](int index) {
    return !filters.list_candidate_runs(file, make_key_label("absent-" + std::to_string(index))).empty();
  };
  BOOST_TEST(std::ranges::count_if(std::views::iota(0, 2'000), has_candidates) < 200);
}

BOOST_AUTO_TEST_CASE(an_entry_without_a_task_and_a_changed_block_are_detected) {
  const LabelHash label = make_key_label("key");
  check_label_runs(file);
  writer.add_label(label, 1);
  writer.write();
  BOOST_CHECK_THROW(check_label_runs(file), CorruptViewsError);
  file.database().execute("UPDATE label_blocks SET entries = zeroblob(16)");
  BOOST_CHECK_THROW(file.list_tasks_with_label(label), CorruptViewsError);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
