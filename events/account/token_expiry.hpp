// When a user's token stops working.
#pragma once

#include "events/entity/entity.hpp"

namespace waybill {

/// As the `token_expires_at` of a request, keeps the user's stored value. It is never stored.
inline constexpr Timestamp keep_token_expiry = -1;

inline bool is_token_expired(const schema::UserT& user, Timestamp now) {
  return user.token_expires_at > 0 && user.token_expires_at <= now;
}

}  // namespace waybill
