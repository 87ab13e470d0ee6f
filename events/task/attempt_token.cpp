#include "events/task/attempt_token.hpp"

#include <array>
#include <bit>

#include "events/support/hash.hpp"

namespace waybill {

std::uint64_t compute_attempt_token(TaskId task, std::uint32_t attempt_seq, std::uint64_t key) {
  return fast_hash(as_bytes(std::array<std::uint64_t, 2>{task, attempt_seq}), key);
}

// SHA-256, because the digest is published on the task topics.
std::uint64_t compute_token_digest(TaskId task, std::uint64_t token) {
  const Sha256 hash = sha256(as_bytes(std::array<std::uint64_t, 2>{task, token}));
  return std::bit_cast<std::array<std::uint64_t, 4>>(hash)[0] | 1;
}

std::uint64_t recover_attempt_token(TaskId task, const schema::Event& attempted, TokenKeys keys) {
  for (const std::uint64_t key : keys.first(keys.size() - 1)) {
    const std::uint64_t token = compute_attempt_token(task, attempted.seq(), key);
    if (compute_token_digest(task, token) == attempted.token_digest()) return token;
  }
  return compute_attempt_token(task, attempted.seq(), keys.back());
}

}  // namespace waybill
