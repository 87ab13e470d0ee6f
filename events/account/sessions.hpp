// The rules for users of the OpenID provider, and for their sessions.
#pragma once

#include <string_view>

#include "events/entity/entity.hpp"
#include "events/support/request_error.hpp"

namespace waybill {

/// Null if `user` has no such session. The result may have expired.
const schema::SessionT* find_session(const schema::UserT& user, std::string_view token_sha256);

/// `requested` has the person's identity, their current roles and the new session. `current` is the user of
/// that name, or null. Without a role, an existing user loses every role and session. Throws a RequestError.
EntityChange decide_sign_in(const Entity* current, Entity requested, const ChangeContext& context);
/// Ends the session whose hash is the `token_sha256` of `requested`. Throws a RequestError.
EntityChange decide_sign_out(const Entity& current, const Entity& requested, const ChangeContext& context);
RequestError make_not_a_session_error();

/// Throws if `account` is a user of the provider, to whom a PUT or a rotation would give lasting access.
void check_not_provider_user(const Entity& account);

}  // namespace waybill
