// The order in which FairQueue runs its entries.
#include "actors/executors/http/fair_queue.hpp"

#include <algorithm>
#include <deque>
#include <vector>

#include <boost/test/unit_test.hpp>

namespace waybill::delivery {
namespace {

struct FairQueueFixture {
  /// Returns the index of a new entry that has `step_count` steps.
  int push_entry(int step_count) {
    const int index = static_cast<int>(entries.size());
    queue.push(entries.emplace_back([this, index, step_count]() mutable {
      run_order.push_back(index);
      return --step_count > 0;
    }));
    return index;
  }

  void run_steps(int step_count) {
    for (; step_count > 0 && !queue.empty(); --step_count) queue.run_next();
  }

  FairQueue queue;
  std::deque<FairQueue::Entry> entries;
  std::vector<int> run_order;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(fair_queue, FairQueueFixture)

BOOST_AUTO_TEST_CASE(entry_that_follows_a_burst_runs_within_three_steps) {
  for (int count = 0; count < 1000; ++count) push_entry(8);
  for (int count = 0; count < 10; ++count) {
    run_steps(count);
    const int index = push_entry(1);
    run_steps(3);
    BOOST_TEST(std::ranges::count(run_order, index) == 1);
  }
}

BOOST_AUTO_TEST_CASE(recently_active_entry_runs_within_four_steps_in_the_middle_of_a_burst) {
  const int index = push_entry(1);
  run_steps(1);
  for (int expected_count = 2; expected_count < 10; ++expected_count) {
    for (int count = 0; count < 100; ++count) push_entry(8);
    queue.push(entries.front());
    for (int count = 0; count < 100; ++count) push_entry(8);
    run_steps(4);
    BOOST_TEST(std::ranges::count(run_order, index) == expected_count);
  }
}

BOOST_AUTO_TEST_CASE(continuous_arrivals_starve_no_entry) {
  for (int count = 0; count < 10; ++count) push_entry(2);
  for (int count = 0; count < 200; ++count) {
    push_entry(2);
    push_entry(2);
    run_steps(1);
  }
  for (int index = 0; index < 10; ++index) BOOST_TEST(std::ranges::count(run_order, index) == 2);
}

BOOST_AUTO_TEST_CASE(repeated_push_and_destroyed_entry_add_no_step) {
  push_entry(2);
  queue.push(entries.front());
  push_entry(1);
  entries.pop_back();
  run_steps(10);
  BOOST_TEST(run_order == (std::vector{0, 0}));
  BOOST_TEST(queue.empty());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill::delivery
