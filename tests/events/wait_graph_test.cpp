// Compares the dependency cycle search with a brute-force model.
#include "events/task/wait_graph.hpp"

#include <map>
#include <random>
#include <set>

#include <boost/test/unit_test.hpp>

namespace waybill {
BOOST_AUTO_TEST_SUITE(wait_graph)

constexpr SequenceId key_sequence = 1, partner_sequence = 3;

struct Graph : WaitGraph {
  Graph() : WaitGraph([](SequenceId) { return TaskId{0}; }) { set_ordered(partner_sequence, true); }

  void add(TaskId id, WaitNode node, const std::vector<TaskId>& after = {}) {
    node.mediation_sequence = node.order = id;
    add_task(id, node);
    for (const TaskId dependency : after) add_dependency(id, dependency);
  }

  CycleSearchResult search(TaskId id, std::size_t budget = 1'000'000) const {
    return find_cycle_through(id, true, budget);
  }
};

/// Repeatedly removes an unblocked task, and returns whether all tasks were removed.
bool can_all_finish(std::map<TaskId, std::pair<WaitNode, std::vector<TaskId>>> tasks) {
  const auto can_finish = [&](const auto& entry) {
    const auto& [node, after] = entry.second;
    return std::ranges::none_of(tasks, [&](const auto& other) {
      const WaitNode& other_node = other.second.first;
      const bool shares_sequence =
          (node.key_sequence && node.key_sequence == other_node.key_sequence) ||
          (node.partner_sequence && node.partner_sequence == other_node.partner_sequence);
      return other_node.parent == entry.first || std::ranges::contains(after, other.first) ||
             (shares_sequence && other.first < entry.first);
    });
  };
  for (auto next = std::ranges::find_if(tasks, can_finish); next != tasks.end();
       next = std::ranges::find_if(tasks, can_finish))
    tasks.erase(next);
  return tasks.empty();
}

BOOST_AUTO_TEST_CASE(cycle_is_found_exactly_when_model_deadlocks) {
  std::size_t cycle_count = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    Graph graph;
    std::map<TaskId, std::pair<WaitNode, std::vector<TaskId>>> tasks;
    const auto pick_task = [&] { return std::next(tasks.begin(), random() % tasks.size())->first; };
    for (TaskId id = 1; id <= 14; ++id) {
      auto [node, after] = decltype(tasks)::mapped_type{};
      if (!tasks.empty() && random() % 2) node.parent = pick_task();
      while (!tasks.empty() && random() % 3 == 0) after.push_back(pick_task());
      if (const auto sequence = random() % 5; sequence < 2)
        (sequence ? node.key_sequence : node.partner_sequence) = sequence ? key_sequence : partner_sequence;
      tasks[id] = {node, after};
      graph.add(id, node, after);
      const std::vector<TaskId> cycle = graph.search(id).cycle;
      BOOST_REQUIRE_MESSAGE(cycle.empty() == can_all_finish(tasks), "seed " << seed << ", task " << id);
      if (cycle.empty()) continue;
      BOOST_TEST(cycle.front() == id);
      ++cycle_count;
      tasks.erase(id);
      graph.remove_task(id);
    }
  }
  BOOST_TEST(cycle_count > 100U);
}

/// Tasks `first` to `first + count - 1`, each after the one before.
void add_chain(Graph& graph, TaskId first, std::size_t count) {
  graph.add(first, {});
  for (TaskId id = first + 1; id < first + count; ++id) graph.add(id, {}, {id - 1});
}

BOOST_AUTO_TEST_CASE(long_chain_on_one_side_takes_few_steps) {
  Graph graph;
  add_chain(graph, 1, 5'000);
  graph.add(6'000, {});
  graph.add(6'001, {.parent = 6'000}, {5'000});
  graph.add(6'002, {.parent = 1}, {6'003});
  graph.add(6'003, {});
  BOOST_TEST(!graph.search(6'001, 30).is_over_budget);
  BOOST_TEST(!graph.search(6'002, 30).is_over_budget);
}

BOOST_AUTO_TEST_CASE(siblings_in_one_queue_take_few_steps_despite_many_dependents_of_parent) {
  Graph graph;
  add_chain(graph, 1, 5'000);
  for (TaskId id = 6'000; id < 11'000; ++id) graph.add(id, {.parent = 1, .key_sequence = key_sequence});
  BOOST_TEST(!graph.search(10'999, 30).is_over_budget);
}

BOOST_AUTO_TEST_CASE(long_chains_on_both_sides_exceed_budget) {
  Graph graph;
  add_chain(graph, 1, 1'000);
  add_chain(graph, 2'000, 1'000);
  graph.add(5'000, {.parent = 1}, {2'999});
  BOOST_TEST(graph.search(5'000, 100).is_over_budget);
  const CycleSearchResult result = graph.search(5'000);
  BOOST_TEST((!result.is_over_budget && result.cycle.empty()));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill
