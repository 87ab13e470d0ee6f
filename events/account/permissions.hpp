// The authorization rules: which role grants which right, and who may submit which task.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "events/entity/entity.hpp"
#include "events/support/request_error.hpp"

namespace waybill {

using schema::Role;

/// What an operation requires of its caller. `read` to `administer` apply within a domain.
enum class Right : std::uint8_t {
  /// No token.
  none,
  /// Any valid token.
  signed_in,
  /// Every role but partner.
  read,
  /// worker, operator, admin.
  work,
  /// submitter, operator, admin.
  submit,
  /// operator, admin.
  operate,
  /// auditor, admin.
  audit,
  /// admin.
  administer,
  /// As `submit`, and partner. The handler restricts a partner's token to that partner.
  receive,
  /// partner, and no other caller.
  portal,
  /// The administrator's token.
  root
};

bool role_grants_right(Role role, Right right);

/// In the order of Role.
inline constexpr std::string_view role_names[] = {"viewer", "worker",  "submitter", "operator",
                                                  "admin",  "auditor", "partner"};
std::string_view get_role_name(Role role);

/// The name under which the administrator's token acts. No user may have it.
inline constexpr std::string_view administrator_name = "admin";

/// The authenticated sender of a request.
struct Caller {
  std::string name;
  /// The administrator, who has every right in every domain.
  bool is_root = false;
  /// By domain. No set is empty.
  std::map<std::string, std::set<Role>, std::less<>> roles;
  /// Set if the caller has the role partner, which is then its only role.
  std::optional<schema::GrantT> partner_grant;

  bool has_right(Right right, std::string_view domain) const;
  /// Throws `not_found` if the caller has no role in `domain`, and `forbidden` if none grants `right`.
  void require_right(Right right, std::string_view domain) const;
  /// Whether this caller has every right that `other` has in `domain`.
  bool has_rights_of(const Caller& other, std::string_view domain) const;
};

Caller make_caller(const Entity& user);
/// The same error whether `domain` does not exist or the caller has no role in it.
RequestError make_unknown_domain_error(std::string_view domain);

/// The built-in service that removes old tasks. Only an admin may submit or restart its jobs.
inline constexpr std::string_view cleanup_service = "waybill.cleanup";

/// Returns false if `service` runs a command on the server that `domain` may not use. Thread-safe.
using CommandDomains = std::function<bool(std::string_view service, std::string_view domain)>;

/// Throws unless `caller` may use the services of `task` and its steps in `domain`: a command only in its
/// `command_domains`, and `cleanup_service` only as an admin. It does not check `Right::submit`.
void check_may_submit(const Caller& caller, std::string_view domain, const schema::SubmissionT& task,
                      const CommandDomains& command_domains);

/// Throws unless `caller` may store or trigger `schedule` in `domain`. Both `caller` and `schedule.run_as`
/// must be allowed to submit its task, and only an admin may name another user. `run_as_user` is the user
/// of that name, or null if there is none.
void check_may_schedule(const Caller& caller, std::string_view domain, const schema::ScheduleT& schedule,
                        const Entity* run_as_user, const CommandDomains& command_domains);

/// Throws unless a schedule may now submit `task` on behalf of `by`. Checked at each run, since users and
/// the configuration change. `user` is the user of that name, or null if there is none.
void check_may_run(std::string_view by, const Entity* user, std::string_view domain,
                   const schema::SubmissionT& task, const CommandDomains& command_domains);

}  // namespace waybill
