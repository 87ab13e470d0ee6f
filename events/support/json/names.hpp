// Validates user-defined names, and formats error messages about them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace waybill {

/// Returns the rule that `name` violates, such as "must not be empty", or an empty string. Applies to
/// services, partners, queues, schedules, users, workers and nodes. `name` must be UTF-8.
std::string_view find_name_violation(std::string_view name);
/// Throws a RequestError that names `field` unless `name` is UTF-8 and violates no rule.
void check_name(std::string_view name, std::string_view field);
/// Stricter, since a domain's name is part of a Kafka topic's.
void check_domain_name(std::string_view name, std::string_view field);

/// Returns the index of `text` in `choices`. Ignores letter case, and treats `-` and `_` as equal.
std::optional<std::size_t> find_choice(std::string_view text, std::span<const std::string_view> choices);
/// The same, but throws a RequestError that names `field` if there is none.
std::size_t require_choice(std::string_view text, std::span<const std::string_view> choices,
                           std::string_view field);
/// `true` or `false` in any letter case. Throws a RequestError that names `field` otherwise.
bool parse_boolean(std::string_view text, std::string_view field);

/// Returns the rule that `text`, which `parse_time` rejects, violates: `has no UTC offset…` or `must be…`.
std::string describe_invalid_time(std::string_view text);

/// Returns a hint for the `unknown` name: `did you mean "limit"?`, or else `use one of: a, b, c`.
std::string format_suggestion(std::string_view unknown, std::span<const std::string_view> known);

/// Returns `text` truncated and as valid UTF-8, for quoting in an error message.
std::string make_excerpt(std::string_view text);

}  // namespace waybill
