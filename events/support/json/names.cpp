#include "events/support/json/names.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "events/support/limits.hpp"
#include "events/support/request_error.hpp"
#include "events/support/text.hpp"
#include "events/support/time.hpp"

namespace waybill {
namespace {

/// Kafka allows 249 bytes for the topic name PREFIX.tasks.DOMAIN.
constexpr std::size_t domain_bytes_max = 100;
constexpr std::size_t excerpt_bytes_max = 80;

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced =
          diagonal + (absl::ascii_tolower(character) != absl::ascii_tolower(to[i - 1]));
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view find_name_violation(std::string_view name) {
  static_assert(limits::name_bytes_max == 200);
  if (name.empty()) return "must not be empty";
  if (name.size() > limits::name_bytes_max) return "must be at most 200 bytes long";
  // Clients remove these two from a URL's path.
  if (name == "." || name == "..") return "must not be . or ..";
  if (name.front() == ' ' || name.back() == ' ') return "must not begin or end with a space";
  for (const unsigned char character : name) {
    if (character == '/' || character < ' ' || character == 0x7f)
      return "must have no slash and no control character";
  }
  return {};
}

void check_name(std::string_view name, std::string_view field) {
  const std::string_view violation =
      to_valid_utf8(name) == name ? find_name_violation(name) : "must be UTF-8";
  if (!violation.empty()) throw make_invalid_field(field, violation);
}

void check_domain_name(std::string_view name, std::string_view field) {
  // No dot: Kafka rejects a topic whose name differs from another's only in '.' versus '_'.
  const auto is_allowed = [](char character) {
    return absl::ascii_isalnum(character) || character == '-' || character == '_';
  };
  if (name.empty() || name.size() > domain_bytes_max || !std::ranges::all_of(name, is_allowed)) {
    throw make_invalid_field(
        field, fmt::format("must be 1 to {} of the characters a-z, A-Z, 0-9, - and _, not \"{}\"",
                           domain_bytes_max, make_excerpt(name)));
  }
}

std::optional<std::size_t> find_choice(std::string_view text, std::span<const std::string_view> choices) {
  const auto normalize = [](char character) {
    return character == '-' ? '_' : absl::ascii_tolower(character);
  };
  const auto found = std::ranges::find_if(choices, [&](std::string_view choice) {
    return std::ranges::equal(text, choice, {}, normalize, normalize);
  });
  return found == choices.end() ? std::nullopt : std::optional<std::size_t>(found - choices.begin());
}

std::size_t require_choice(std::string_view text, std::span<const std::string_view> choices,
                           std::string_view field) {
  if (const auto index = find_choice(text, choices)) return *index;
  throw make_invalid_field(
      field, fmt::format("cannot be \"{}\"; {}", make_excerpt(text), format_suggestion(text, choices)));
}

bool parse_boolean(std::string_view text, std::string_view field) {
  constexpr std::string_view names[] = {"false", "true"};
  if (const auto index = find_choice(text, names)) return *index == 1;
  throw make_invalid_field(field, fmt::format("must be true or false, not \"{}\"", make_excerpt(text)));
}

std::string describe_invalid_time(std::string_view text) {
  const std::string excerpt = make_excerpt(text);
  for (const char* missing : {"", "T00:00:00"}) {
    if (!parse_time(excerpt + missing + "Z")) continue;
    return fmt::format("has no UTC offset: \"{0}\"; add Z or an offset, as in {0}{1}Z or {0}{1}+01:00",
                       excerpt, missing);
  }
  std::string with_plus = excerpt;
  if (const std::size_t space = with_plus.rfind(' '); space != std::string::npos) with_plus[space] = '+';
  return fmt::format("must be an RFC 3339 time such as 2027-01-04T09:30:00Z, not \"{}\"{}", excerpt,
                     parse_time(with_plus) ? "; in a URL, write + as %2B" : "");
}

std::string format_suggestion(std::string_view unknown, std::span<const std::string_view> known) {
  if (known.empty()) return "none is allowed here";
  unknown = unknown.substr(0, excerpt_bytes_max);
  const auto distance = [&](std::string_view candidate) {
    const bool lacks_unit =
        candidate.starts_with(unknown) && candidate.substr(unknown.size()).starts_with('_');
    return lacks_unit ? 1 : edit_distance(unknown, candidate);
  };
  const std::string_view nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= std::max<std::size_t>(2, nearest.size() / 3)) {
    return fmt::format("did you mean \"{}\"?", nearest);
  }
  return fmt::format("use one of: {}", fmt::join(known, ", "));
}

std::string make_excerpt(std::string_view text) {
  return to_valid_utf8(text, excerpt_bytes_max) + (text.size() > excerpt_bytes_max ? "…" : "");
}

}  // namespace waybill
