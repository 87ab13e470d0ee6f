// The token with which an executor reports on its attempt. It is derived from a secret; only its digest is
// stored.
#pragma once

#include <span>

#include "events/commit/ids.hpp"
#include "schemas/event_generated.h"

namespace waybill {

/// One for each of the node's secrets, the current one first.
using TokenKeys = std::span<const std::uint64_t>;

/// The token of the attempt that began with event `attempt_seq`.
std::uint64_t compute_attempt_token(TaskId task, std::uint32_t attempt_seq, std::uint64_t key);

/// The `token_digest` of an Attempted. Never 0.
std::uint64_t compute_token_digest(TaskId task, std::uint64_t token);

/// Returns the token that was issued for `attempted` or, if its key is not among `keys`, the last key's
/// token.
std::uint64_t recover_attempt_token(TaskId task, const schema::Event& attempted, TokenKeys keys);

}  // namespace waybill
