#include "events/account/permissions.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/format.h>

#include "events/support/json/names.hpp"

namespace waybill {
namespace {

RequestError make_forbidden_error(const std::string& detail) {
  return {ErrorKind::forbidden, "forbidden", detail};
}

Role get_minimum_role(Right right) {
  for (const Role role : {Role::viewer, Role::worker, Role::submitter, Role::auditor, Role::operator_role}) {
    if (role_grants_right(role, right)) return role;
  }
  return Role::admin;
}

/// An unknown user and a user without the right get the same error, so that it reveals no user names.
Caller require_submitter(std::string_view name, const Entity* user, std::string_view domain) {
  if (user && make_caller(*user).has_right(Right::submit, domain)) return make_caller(*user);
  throw make_invalid_field(
      "run_as", fmt::format("must name a user who may submit in the domain \"{}\", not \"{}\"", domain,
                            make_excerpt(name)));
}

}  // namespace

bool role_grants_right(Role role, Right right) {
  switch (right) {
    case Right::none:
    case Right::signed_in:
      return true;
    case Right::read:
      return role != Role::partner;
    case Right::portal:
      return role == Role::partner;
    case Right::receive:
      return role == Role::partner || role_grants_right(role, Right::submit);
    case Right::work:
      return role == Role::worker || role_grants_right(role, Right::operate);
    case Right::submit:
      return role == Role::submitter || role_grants_right(role, Right::operate);
    case Right::operate:
      return role == Role::operator_role || role == Role::admin;
    case Right::audit:
      return role == Role::auditor || role == Role::admin;
    case Right::administer:
      return role == Role::admin;
    case Right::root:
      break;
  }
  return false;
}

std::string_view get_role_name(Role role) { return role_names[static_cast<std::size_t>(role)]; }

bool Caller::has_right(Right right, std::string_view domain) const {
  if (is_root) return true;
  const auto found = roles.find(domain);
  return found != roles.end() &&
         std::ranges::any_of(found->second, [&](Role role) { return role_grants_right(role, right); });
}

void Caller::require_right(Right right, std::string_view domain) const {
  if (has_right(right, domain)) return;
  const auto found = roles.find(domain);
  if (found == roles.end()) throw make_unknown_domain_error(domain);
  throw make_forbidden_error(fmt::format(
      "this needs the role {} in the domain \"{}\", where {} is {}", get_role_name(get_minimum_role(right)),
      domain, name, fmt::join(found->second | std::views::transform(get_role_name), " and ")));
}

bool Caller::has_rights_of(const Caller& other, std::string_view domain) const {
  using enum Right;
  return std::ranges::all_of(std::array{read, work, submit, operate, audit, administer}, [&](Right right) {
    return has_right(right, domain) || !other.has_right(right, domain);
  });
}

RequestError make_unknown_domain_error(std::string_view domain) {
  return make_not_found(
      fmt::format("there is no domain \"{}\" in which this token has a role; GET /v1/me lists the "
                  "valid values of ?domain=",
                  make_excerpt(domain)));
}

Caller make_caller(const Entity& user) {
  Caller caller{.name = user.name};
  for (const auto& grant : user.user->grants) {
    caller.roles[grant->domain].insert(grant->role);
    if (grant->role == Role::partner) caller.partner_grant = *grant;
  }
  return caller;
}

void check_may_submit(const Caller& caller, std::string_view domain, const schema::SubmissionT& task,
                      const CommandDomains& command_domains) {
  const std::string& service = task.spec->service;
  if (service == cleanup_service) caller.require_right(Right::administer, domain);
  if (!command_domains(service, domain)) {
    throw make_forbidden_error(
        fmt::format("the service \"{}\" runs a command that the domain \"{}\" may not use; add the "
                    "domain to the service's `domains` in the server's configuration",
                    service, domain));
  }
  for (const auto& step : task.steps) check_may_submit(caller, domain, *step, command_domains);
}

void check_may_schedule(const Caller& caller, std::string_view domain, const schema::ScheduleT& schedule,
                        const Entity* run_as_user, const CommandDomains& command_domains) {
  check_may_submit(caller, domain, *schedule.task, command_domains);
  if (schedule.run_as.empty() || schedule.run_as == caller.name) return;
  if (!caller.has_right(Right::administer, domain)) {
    throw make_forbidden_error(
        fmt::format("run_as can name another user only for an admin of the domain \"{}\"", domain));
  }
  check_may_submit(require_submitter(schedule.run_as, run_as_user, domain), domain, *schedule.task,
                   command_domains);
}

void check_may_run(std::string_view by, const Entity* user, std::string_view domain,
                   const schema::SubmissionT& task, const CommandDomains& command_domains) {
  const bool is_user = by != by_server && by != administrator_name;
  check_may_submit(is_user ? require_submitter(by, user, domain) : Caller{.is_root = true}, domain, task,
                   command_domains);
}

}  // namespace waybill
