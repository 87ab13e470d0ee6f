#include "events/account/permissions.hpp"

#include <functional>
#include <optional>
#include <set>

#include <boost/test/unit_test.hpp>

namespace waybill {
namespace {

/// The service "backup" runs a command that only the domain "team" may use.
struct PermissionScenario {
  void given_user(const std::string& name, const std::string& domain, Role role) {
    Entity& user = users[name];
    user.name = name;
    user.user = std::make_unique<schema::UserT>();
    given_added_role(name, domain, role);
  }

  void given_added_role(const std::string& name, const std::string& domain, Role role) {
    schema::GrantT& grant = *users.at(name).user->grants.emplace_back(std::make_unique<schema::GrantT>());
    grant.domain = domain;
    grant.role = role;
  }

  void when_requiring(const std::string& name, Right right, const std::string& domain) {
    record_error([&] { get_caller(name).require_right(right, domain); });
  }

  void when_submitting(const std::string& name, const std::string& domain, const schema::SubmissionT& task) {
    record_error([&] { check_may_submit(get_caller(name), domain, task, command_domains); });
  }

  void when_scheduling(const std::string& name, const std::string& run_as, std::string_view service) {
    schema::ScheduleT schedule;
    schedule.run_as = run_as;
    schedule.task = std::make_unique<schema::SubmissionT>(make_job(service));
    record_error(
        [&] { check_may_schedule(get_caller(name), "team", schedule, find_user(run_as), command_domains); });
  }

  void when_schedule_runs(std::string_view by, const std::string& domain, std::string_view service) {
    record_error([&] { check_may_run(by, find_user(by), domain, make_job(service), command_domains); });
  }

  void then_allowed() const { BOOST_TEST(!error, (error ? error->what() : "")); }

  void then_rejected(ErrorKind expected_kind, std::string_view expected_text) const {
    BOOST_REQUIRE(error);
    BOOST_TEST((error->kind == expected_kind), error->what());
    BOOST_TEST(std::string_view(error->what()).contains(expected_text), error->what());
  }

  static schema::SubmissionT make_job(std::string_view service) {
    schema::SubmissionT job;
    job.spec = std::make_unique<schema::TaskSpecT>();
    job.spec->service = service;
    return job;
  }

  const Entity* find_user(std::string_view name) const {
    const auto found = users.find(name);
    return found == users.end() ? nullptr : &found->second;
  }

  Caller get_caller(const std::string& name) const {
    return name == administrator_name ? Caller{name, true} : make_caller(users.at(name));
  }

  void record_error(const std::function<void()>& check) {
    error.reset();
    try {
      check();
    } catch (const RequestError& thrown) {
      error = thrown;
    }
  }

  std::map<std::string, Entity, std::less<>> users;
  CommandDomains command_domains = [](std::string_view service, std::string_view domain) {
    return service != "backup" || domain == "team";
  };
  std::optional<RequestError> error;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(permissions, PermissionScenario)

BOOST_AUTO_TEST_CASE(each_role_grants_exactly_its_documented_rights) {
  using enum Right;
  const std::map<Role, std::set<Right>> expected = {
      {Role::viewer, {read}},
      {Role::worker, {read, work}},
      {Role::submitter, {read, submit}},
      {Role::operator_role, {read, work, submit, operate}},
      {Role::auditor, {read, Right::audit}},
      {Role::admin, {read, work, submit, operate, Right::audit, administer}}};
  for (const auto& [role, rights] : expected) {
    for (const Right right : {read, work, submit, operate, Right::audit, administer, root}) {
      BOOST_TEST(role_grants_right(role, right) == rights.contains(right), get_role_name(role)
                                                                               << ", right " << int(right));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_missing_right_is_forbidden_and_names_the_minimum_role) {
  given_user("ann", "team", Role::worker);
  when_requiring("ann", Right::work, "team");
  then_allowed();
  when_requiring("ann", Right::submit, "team");
  then_rejected(ErrorKind::forbidden, "role submitter");
}

BOOST_AUTO_TEST_CASE(several_roles_grant_the_union_of_their_rights) {
  given_user("ann", "team", Role::submitter);
  const Caller submitter = get_caller("ann");
  when_requiring("ann", Right::audit, "team");
  then_rejected(ErrorKind::forbidden, "role auditor");
  given_added_role("ann", "team", Role::auditor);
  for (const Right right : {Right::submit, Right::audit}) {
    when_requiring("ann", right, "team");
    then_allowed();
  }
  when_requiring("ann", Right::operate, "team");
  then_rejected(ErrorKind::forbidden,
                "role operator in the domain \"team\", where ann is submitter and auditor");
  BOOST_TEST(get_caller("ann").has_rights_of(submitter, "team"));
  BOOST_TEST(!submitter.has_rights_of(get_caller("ann"), "team"));
}

BOOST_AUTO_TEST_CASE(a_domain_without_a_role_is_not_found_except_for_the_administrator) {
  given_user("ann", "team", Role::admin);
  when_requiring("ann", Right::read, "other");
  then_rejected(ErrorKind::not_found, "\"other\"");
  when_requiring("admin", Right::administer, "other");
  then_allowed();
}

BOOST_AUTO_TEST_CASE(a_command_is_restricted_to_its_domains_even_for_the_administrator) {
  when_submitting("admin", "team", make_job("backup"));
  then_allowed();
  when_submitting("admin", "other", make_job("backup"));
  then_rejected(ErrorKind::forbidden, "\"backup\" runs a command");
  when_submitting("admin", "other", make_job("report"));
  then_allowed();
}

BOOST_AUTO_TEST_CASE(only_an_admin_submits_a_cleanup) {
  given_user("ann", "team", Role::admin);
  given_user("bob", "team", Role::operator_role);
  when_submitting("ann", "team", make_job(cleanup_service));
  then_allowed();
  when_submitting("bob", "team", make_job(cleanup_service));
  then_rejected(ErrorKind::forbidden, "role admin");
}

BOOST_AUTO_TEST_CASE(steps_are_checked_like_tasks) {
  given_user("ann", "other", Role::admin);
  schema::SubmissionT agent = make_job("report");
  agent.steps.push_back(std::make_unique<schema::SubmissionT>(make_job("backup")));
  when_submitting("ann", "other", agent);
  then_rejected(ErrorKind::forbidden, "\"backup\" runs a command");
}

BOOST_AUTO_TEST_CASE(only_an_admin_schedules_as_another_user) {
  given_user("ann", "team", Role::admin);
  given_user("bob", "team", Role::operator_role);
  for (const char* run_as : {"", "bob"}) {
    when_scheduling("bob", run_as, "report");
    then_allowed();
  }
  when_scheduling("bob", "ann", "report");
  then_rejected(ErrorKind::forbidden, "run_as");
  when_scheduling("ann", "bob", "report");
  then_allowed();
}

BOOST_AUTO_TEST_CASE(both_the_caller_and_run_as_must_be_allowed_to_submit_the_task) {
  given_user("ann", "team", Role::admin);
  given_user("bob", "team", Role::operator_role);
  when_scheduling("bob", "", cleanup_service);
  then_rejected(ErrorKind::forbidden, "role admin");
  when_scheduling("ann", "bob", cleanup_service);
  then_rejected(ErrorKind::forbidden, "role admin");
}

BOOST_AUTO_TEST_CASE(an_unknown_and_an_unauthorized_run_as_get_the_same_error) {
  when_scheduling("admin", "bob", "report");
  then_rejected(ErrorKind::invalid_request, "run_as");
  const std::string unknown_user_message = error->what();
  given_user("bob", "other", Role::admin);
  when_scheduling("admin", "bob", "report");
  then_rejected(ErrorKind::invalid_request, unknown_user_message);
}

BOOST_AUTO_TEST_CASE(a_run_is_rejected_after_its_user_is_demoted_or_deleted) {
  given_user("ann", "team", Role::submitter);
  when_schedule_runs("ann", "team", "report");
  then_allowed();
  given_user("ann", "team", Role::viewer);
  when_schedule_runs("ann", "team", "report");
  then_rejected(ErrorKind::invalid_request, "\"ann\"");
  users.clear();
  when_schedule_runs("ann", "team", "report");
  then_rejected(ErrorKind::invalid_request, "\"ann\"");
}

BOOST_AUTO_TEST_CASE(a_run_by_the_server_or_administrator_needs_no_user_but_obeys_command_domains) {
  for (const std::string_view by : {by_server, administrator_name}) {
    when_schedule_runs(by, "team", cleanup_service);
    then_allowed();
    when_schedule_runs(by, "other", "backup");
    then_rejected(ErrorKind::forbidden, "\"backup\" runs a command");
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill
