// The scoped forms of idempotency keys and mediation keys.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace waybill {

/// An idempotency key is unique within its domain, partner and mediation key.
std::string make_scoped_key(std::string_view domain, std::string_view partner, std::string_view mediation_key,
                            std::string_view idempotency_key);

/// SHA-256, so that no domain can construct a key that collides with another domain's.
std::uint64_t hash_scoped_key(std::string_view scoped_key);

/// Names a sequence of tasks that run one at a time: those of a mediation key, or those of a partner. Never
/// 0.
using SequenceId = std::uint64_t;

/// An empty `mediation_key` gives the partner's sequence.
SequenceId make_sequence_id(std::string_view domain, std::string_view partner,
                            std::string_view mediation_key = "");

}  // namespace waybill
