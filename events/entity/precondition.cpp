#include "events/entity/precondition.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "events/support/buffers.hpp"
#include "events/support/hash.hpp"
#include "events/support/request_error.hpp"

namespace waybill {
namespace {

constexpr std::size_t etag_digit_count = 32;
/// Every change of the entity repeats them.
constexpr std::size_t action_key_hashes_max = 16;

bool matches_etag_list(std::string_view list, const Entity* entity) {
  if (!entity) return false;
  const std::string etag = compute_etag(*entity);
  for (const std::string& item : std::vector<std::string>(absl::StrSplit(std::string(list), ','))) {
    // A proxy that compresses a response marks its tag as weak.
    const std::string tag(absl::StripPrefix(absl::StripAsciiWhitespace(item), "W/"));
    if (tag == "*" || tag == etag || '"' + tag + '"' == etag) return true;
  }
  return false;
}

}  // namespace

std::string compute_etag(const Entity& entity) {
  Entity settings = entity;
  settings.runtime_state.reset();
  settings.updated_at = 0;
  return '"' + to_hex(sha256(pack(settings))).substr(0, etag_digit_count) + '"';
}

void check_preconditions(const Entity* current, const Entity& requested, const Preconditions& preconditions) {
  const auto make_error = [&](std::string_view reason) {
    return RequestError(ErrorKind::precondition_failed, "precondition_failed",
                        fmt::format("{} {} {}", EnumNameSubject(requested.subject), requested.name, reason));
  };
  if (!preconditions.if_match.empty() && !matches_etag_list(preconditions.if_match, current)) {
    throw make_error(current ? "has changed, so If-Match failed; read it again for its settings and its ETag"
                             : "does not exist, so If-Match failed");
  }
  if (!preconditions.if_none_match.empty() && matches_etag_list(preconditions.if_none_match, current))
    throw make_error("already exists, so If-None-Match failed");
}

bool has_idempotency_key(const Entity& entity, std::string_view key) {
  return !key.empty() && std::ranges::contains(entity.runtime_state->action_key_hashes, fast_hash(key));
}

void add_idempotency_key(EntityState& state, std::string_view key) {
  if (key.empty()) return;
  auto& hashes = state.action_key_hashes;
  if (hashes.size() == action_key_hashes_max) hashes.erase(hashes.begin());
  hashes.push_back(fast_hash(key));
}

}  // namespace waybill
