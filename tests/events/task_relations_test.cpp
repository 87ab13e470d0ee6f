// Given related tasks, when one ends or restarts, then the rules decide what follows for the others.
#include <boost/test/unit_test.hpp>

#include "events/task/children.hpp"
#include "events/task/dependencies.hpp"
#include "events/task/removal.hpp"
#include "events/task/restarts.hpp"
#include "events/task/successor.hpp"
#include "tests/events/task_graph_scenario.hpp"

namespace waybill::test {
namespace {

using TaskIds = std::vector<TaskId>;

struct FamilyScenario : TaskGraphScenario {
  TaskId create_step(TaskId agent) {
    schema::TaskSpecT spec = Spec{.parent = format_id(agent)};
    spec.is_step = true;
    return create_from(spec);
  }
  void join(TaskId id) { execute(id, decide_join(*this, *this, get_state(id))); }
  TaskIds list_removable(const TaskIds& candidates, TaskId referenced = 0) const {
    return decide_removal(*this, {.domain = "default",
                                  .candidates = candidates,
                                  .ended_by = context.now,
                                  .now = context.now,
                                  .is_referenced = [=](TaskId id) { return id == referenced; }});
  }

  TaskId parent = create({});
  TaskId child = create({.parent = format_id(parent)});
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(task_relation_rules, FamilyScenario)

BOOST_AUTO_TEST_CASE(a_parent_fails_through_its_child_and_restarts_with_it) {
  succeed(parent);
  fail(child);
  join(parent);
  BOOST_TEST(get_failed_by(frames(), get_state(parent)) == child);
  BOOST_TEST(!decide_obsolete_failure(*this, get_state(parent)));

  restart(child);
  const command::Restart decided = decide_obsolete_failure(*this, get_state(parent)).value();
  BOOST_TEST((decided.keeps_result && decided.caused_by == child));
}

BOOST_AUTO_TEST_CASE(a_join_ignores_a_child_that_failed_in_an_earlier_run) {
  fail(child);
  fail(parent);
  restart(parent);
  BOOST_TEST(find_child_to_restart(*this, get_task(child)) == child);
  succeed(parent);
  join(parent);
  BOOST_TEST(get_status_name(get_state(parent).status) == "DONE");
}

BOOST_AUTO_TEST_CASE(an_interrupt_applies_to_descendants_until_they_are_restarted) {
  const TaskId grandchild = create({.parent = format_id(child)});
  execute(parent, command::Attempt{});
  BOOST_TEST(!has_interrupted_ancestor(*this, get_task(grandchild)));
  execute(parent, command::Interrupt{});
  BOOST_TEST(has_interrupted_ancestor(*this, get_task(grandchild)));
  fail(grandchild);
  restart(grandchild);
  BOOST_TEST(!has_interrupted_ancestor(*this, get_task(grandchild)));
}

BOOST_AUTO_TEST_CASE(a_dependency_that_restarts_after_its_dependent_counts_by_its_earlier_outcome) {
  using enum DependencyStatus::Kind;
  const TaskId dependency = create({});
  const TaskId dependent = allocate_id();
  BOOST_TEST((get_dependency_status(*this, dependency, dependent).kind == pending));
  succeed(dependency);
  restart(dependency);
  BOOST_TEST((get_dependency_status(*this, dependency, dependent).kind == met));
  BOOST_TEST((get_dependency_status(*this, dependency, allocate_id()).kind == pending));
  fail(dependency);
  BOOST_TEST((get_dependency_status(*this, dependency, allocate_id()).kind == failed));
}

BOOST_AUTO_TEST_CASE(a_dependent_that_failed_unstarted_runs_when_its_dependency_restarts) {
  const TaskId dependent = create({.after = {format_id(child)}});
  fail(child);
  execute(dependent, make_dependency_failure(*this, child));
  restart(child);
  BOOST_TEST(!decide_obsolete_failure(*this, get_state(dependent)).value().keeps_result);
}

BOOST_AUTO_TEST_CASE(an_agent_restarts_its_failed_steps_or_all_if_none_failed) {
  const TaskId agent = create({});
  const TaskId first = create_step(agent), second = create_step(agent);
  const auto list_restarted = [&] {
    return decide_step_restarts(*this, *this, agent) | std::views::keys | std::ranges::to<TaskIds>();
  };
  succeed(first);
  fail(second);
  BOOST_TEST(list_restarted() == TaskIds{second});
  restart(second);
  succeed(second);
  BOOST_TEST(list_restarted() == (TaskIds{first, second}));
}

BOOST_AUTO_TEST_CASE(a_successor_inherits_the_order_and_start_time_but_not_the_idempotency_key) {
  const TaskId original = create({.delay_ms = 5000, .idempotency_key = "order-1"});
  const TaskState before = get_state(original);
  const TaskId successor = allocate_id();
  execute(original, command::Resubmit{successor});
  execute(successor, make_successor(frames(), get_task(original), before));
  BOOST_TEST(get_state(successor).order == before.order);
  BOOST_TEST(get_state(successor).next_attempt_at == context.now + 5000);
  BOOST_TEST(to_view(get_task(successor).spec().idempotency_key()) == "");
  BOOST_TEST(get_dependency_status(*this, original, allocate_id()).successor == successor);
}

BOOST_AUTO_TEST_CASE(a_failed_child_is_removed_only_with_the_parent_that_failed_through_it) {
  succeed(parent);
  fail(child);
  BOOST_TEST(list_removable({parent, child}).empty());
  join(parent);
  BOOST_TEST(list_removable({child}).empty());
  BOOST_TEST(list_removable({parent, child}, parent).empty());
  BOOST_TEST(list_removable({parent, child}) == (TaskIds{parent, child}));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
