#include "events/account/sessions.hpp"

#include <algorithm>

#include "events/account/permissions.hpp"
#include "events/entity/errors.hpp"

namespace waybill {
namespace {

/// A name is bound to the first identity that uses it, since a provider can give it to another person.
void check_name_is_available(const Entity* current, const Entity& requested) {
  if (requested.name == administrator_name || requested.name == by_server) {
    throw RequestError(ErrorKind::conflict, "name_taken",
                       fmt::format("the user name \"{}\" is reserved; set oidc.name_claim to another claim",
                                   requested.name));
  }
  if (!current) return;
  const schema::UserT& user = *current->user;
  if (user.issuer == requested.user->issuer && user.subject_id == requested.user->subject_id) return;
  throw RequestError(
      ErrorKind::conflict, "name_taken",
      fmt::format("the user name \"{}\" belongs to {}; ask the administrator to delete that user",
                  requested.name, user.issuer.empty() ? "a user with a token" : "another OpenID account"));
}

}  // namespace

const schema::SessionT* find_session(const schema::UserT& user, std::string_view token_sha256) {
  const auto found = std::ranges::find(user.sessions, token_sha256, &schema::SessionT::token_sha256);
  return found == user.sessions.end() ? nullptr : found->get();
}

EntityChange decide_sign_in(const Entity* current, Entity requested, const ChangeContext& context) {
  check_name_is_available(current, requested);
  auto& sessions = requested.user->sessions;
  if (requested.user->grants.empty()) {
    if (!current || current->user->grants.empty()) {
      throw RequestError(ErrorKind::forbidden, "no_role",
                         fmt::format("no group of {} has a role in an existing domain", requested.name));
    }
    sessions.clear();
    return make_change(ChangeType::revoke_token, requested, context, "none of the user's groups has a role");
  }
  if (current) {
    for (const auto& session : current->user->sessions) {
      if (session->expires_at > context.now) sessions.insert(sessions.end() - 1, clone(session));
    }
  }
  if (sessions.size() > limits::sessions_max) sessions.erase(sessions.begin());
  check_entity_size(requested);
  return make_change(ChangeType::sign_in, requested, context);
}

EntityChange decide_sign_out(const Entity& current, const Entity& requested, const ChangeContext& context) {
  EntityChange change = make_change(ChangeType::sign_out, current, context);
  const auto is_ended = [&](const auto& session) {
    return session->token_sha256 == requested.user->token_sha256;
  };
  if (std::erase_if(change.entity->user->sessions, is_ended) == 0) throw make_not_a_session_error();
  return change;
}

RequestError make_not_a_session_error() {
  return {ErrorKind::conflict, "not_a_session",
          "only a session of single sign-on can be signed out; revoke any other token"};
}

void check_not_provider_user(const Entity& account) {
  if (!account.user || account.user->issuer.empty()) return;
  throw RequestError(
      ErrorKind::conflict, "managed_by_provider",
      fmt::format("user {} signs in through {}, has no token, and gets the roles that oidc.groups gives",
                  account.name, account.user->issuer));
}

}  // namespace waybill
