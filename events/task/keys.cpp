#include "events/task/keys.hpp"

#include <cstring>

#include "events/support/hash.hpp"

namespace waybill {

std::string make_scoped_key(std::string_view domain, std::string_view partner, std::string_view mediation_key,
                            std::string_view idempotency_key) {
  // Names hold no slash. The mediation key may, so its length comes first.
  std::string key;
  key.reserve(domain.size() + partner.size() + mediation_key.size() + idempotency_key.size() + 8);
  key.append(domain).append("/").append(partner).append("/").append(std::to_string(mediation_key.size()));
  key.append("/").append(mediation_key).append(idempotency_key);
  return key;
}

std::uint64_t hash_scoped_key(std::string_view scoped_key) {
  std::uint64_t hash = 0;
  std::memcpy(&hash, sha256(scoped_key).data(), sizeof hash);
  return hash;
}

SequenceId make_sequence_id(std::string_view domain, std::string_view partner,
                            std::string_view mediation_key) {
  return hash_scoped_key(make_scoped_key(domain, partner, mediation_key, "")) | 1;
}

}  // namespace waybill
