// Many tasks have the same long `after`.
#include <numeric>

#include <boost/test/unit_test.hpp>

#include "actors/shard/state/task_relations.hpp"
#include "tests/simulation/history.hpp"

namespace waybill::simulation {
namespace {

struct SharedDependencies : TaskLookup {
  using enum TaskRelations::Readiness;
  static constexpr TaskId dependency_count = 50, first_member = 100, member_end = 300;

  SharedDependencies() {
    for (TaskId id = first_member; id < member_end; ++id) add_member(id);
  }

  std::optional<TaskState> find_state(TaskId id) const override {
    ++lookup_count;
    return states[id];
  }
  std::optional<Task> find_task(TaskId) const override { return std::nullopt; }
  FrameSource& frames() const override { return history; }

  void add_member(TaskId id) {
    TaskConstraints constraints{{.mediation_sequence = id}, std::vector<TaskId>(dependency_count), true};
    std::ranges::iota(constraints.after, 1);
    relations.add_task(id, constraints);
  }

  void end_dependency(TaskId id, Status status) {
    states[id].id = id;
    states[id].status = status;
    relations.remove_ended_task({.state = states[id]}, 0);
  }

  std::size_t pop_reevaluations() {
    std::size_t count = 0;
    for (; !reevaluations.empty(); ++count) reevaluations.pop();
    return count;
  }

  mutable std::map<TaskId, TaskState> states;
  mutable std::size_t lookup_count = 0;
  mutable History history{1};
  ReevaluationQueue reevaluations;
  TaskRelations relations{*this, reevaluations};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(shared_dependencies, SharedDependencies)

BOOST_AUTO_TEST_CASE(cost_of_a_dependency_is_independent_of_its_dependent_count) {
  BOOST_TEST(lookup_count <= 2 * dependency_count);
  BOOST_TEST(std::ranges::distance(relations.graph().list_dependents(1)) == 1);
  for (TaskId id = 1; id < dependency_count; ++id) end_dependency(id, Status::DONE);
  BOOST_TEST(pop_reevaluations() == 0U);
  BOOST_TEST((relations.try_unblock(first_member) == blocked));
  end_dependency(dependency_count, Status::DONE);
  BOOST_TEST(pop_reevaluations() == member_end - first_member);
  BOOST_TEST((relations.try_unblock(member_end - 1) == ready));
}

BOOST_AUTO_TEST_CASE(failure_reaches_each_dependent_once_but_none_added_after_the_restart) {
  end_dependency(1, Status::FAILED);
  end_dependency(2, Status::DONE);
  BOOST_TEST(pop_reevaluations() == member_end - first_member);

  relations.prepare_restart(1);
  states[1] = {};
  states[1].was_restarted = true;
  states[1].mediation_sequence = member_end;
  add_member(member_end + 1);
  BOOST_TEST((relations.try_unblock(member_end + 1) == blocked));
  BOOST_TEST((relations.try_unblock(first_member) == dependency_failed));
  BOOST_TEST(relations.get_failed_dependency(first_member) == 1U);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::simulation
